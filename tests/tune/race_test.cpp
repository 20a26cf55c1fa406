#include "tune/race.hpp"

#include <random>

#include "support/support.hpp"

namespace kiln::test {

TEST_CASE("a race finds the fastest through noise, outliers and rising clocks") {
  std::mt19937 random{5};
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<double> times{20, 21.5, 22, 25, 30, 80, 200, 23};
    std::ranges::shuffle(times, random);
    std::vector<int> samples(times.size());
    int all = 0;
    const detail::Standings standings = detail::race(times.size(), [&](std::size_t runner) {
      const double outlier = ++samples[runner] == trial % 4 && times[runner] == 20 ? 50 : 0;
      const double ramp = ++all <= 4 ? 1.3 : 1;
      return times[runner] * ramp * std::uniform_real_distribution{0.99, 1.01}(random) + outlier;
    });
    REQUIRE(times[standings.winner] == 20);
    REQUIRE(samples[static_cast<std::size_t>(std::ranges::find(times, 200) - times.begin())] == 3);
  }
}

TEST_CASE("a race of slow runners is short, and a tie goes to the first") {
  int samples = 0;
  CHECK(detail::race(2, [&](std::size_t /*runner*/) { return ++samples, 1e6; }).winner == 0);
  CHECK(samples == 6);
}

}  // namespace kiln::test
