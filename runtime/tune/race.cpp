#include "tune/race.hpp"

#include <algorithm>
#include <ranges>

#include "bench/statistics.hpp"

namespace kiln::detail {
namespace {

constexpr int least_rounds = 3;
constexpr int most_rounds = 21;
/// Of all samples together. Past this, runs are so long that a few tell enough.
constexpr double patience_microseconds = 5e5;

/// Whether even a runner's best sample is further behind the leader's median than noise would put it.
bool is_beaten(const std::vector<double>& samples, double leading) {
  constexpr double timer_noise_microseconds = 0.1;
  return std::ranges::min(samples) > 1.02 * leading + timer_noise_microseconds;
}

}  // namespace

Standings race(std::size_t runners, const std::function<double(std::size_t runner)>& time_once) {
  std::vector<std::vector<double>> samples(runners);
  Standings standings{std::vector<double>(runners), 0};
  auto running = std::views::iota(std::size_t{0}, runners) | std::ranges::to<std::vector>();
  double spent = 0;
  for (int round = 1; round <= most_rounds; ++round) {
    for (const std::size_t runner : running) {
      spent += samples[runner].emplace_back(time_once(runner));
      standings.times[runner] = quantile(samples[runner], 0.5);
    }
    standings.winner = std::ranges::min(running, {}, [&](std::size_t runner) { return standings.times[runner]; });
    if (round < least_rounds) continue;
    std::erase_if(running,
                  [&](std::size_t runner) { return is_beaten(samples[runner], standings.times[standings.winner]); });
    if (running.size() == 1 || spent > patience_microseconds) break;
  }
  return standings;
}

}  // namespace kiln::detail
