#include <nlohmann/json.hpp>

#include <cmath>

#include "core/file.hpp"
#include "cuda/cupti.hpp"
#include "support/bench.hpp"
#include "support/gpu.hpp"

namespace kiln::test {
namespace {

struct Profiling : TimedSandbox {
  Kernel wait = waiting_kernel();
  Kernel wait_again = waiting_kernel("wait_again");
  int calls = 0;
  bench::Work work = [this](StreamHandle stream) {
    ++calls;
    wait.launch({.grid = 3, .block = 64, .stream = stream}, 300);
    for (int i = 0; i < 2; ++i) wait_again.launch({.stream = stream}, 100);
  };
};

}  // namespace

TEST_CASE_FIXTURE(Profiling, "a profile has each pattern's mean and count, and nothing of the eviction or the reset") {
  const auto file = root / "a trace.json";
  const bench::Profile profile =
      bench::profile(work, {"wait(", "again"}, {.calls = 5, .trace = file, .reset = [&] { wait.launch({}, 2000); }});
  REQUIRE(profile.kernels.size() == 2);
  CHECK((profile.kernels[0].count == 5 && profile.kernels[1].count == 10));
  CHECK(profile.kernels[0].mean == about(300));
  CHECK(profile.kernels[1].mean == about(100));
  CHECK(profile.kernels[1].per_call == about(200));
  CHECK(bench::profile(work).kernels.size() == 2);

  const std::string trace = detail::read_file(file).value();
  CHECK(nlohmann::json::accept(trace));
  check_has(trace, {"wait_again(int)", R"("block":[64,1,1],"grid":[3,1,1])", "call 5"});
  CHECK_FALSE(trace.contains("kiln_bench"));
}

TEST_CASE_FIXTURE(Profiling, "a profile refuses patterns that match nothing or too much") {
  check_throws<ArgumentError>([&] { return bench::profile(work, {"wait"}); }, {"2 kernels", "wait_again(int)"});
  check_throws<ArgumentError>([&] { return bench::profile(work, {"kiln_bench"}); }, {"no kernel matches"});
  check_throws<ArgumentError>([&] { return bench::profile([] {}, {"wait"}); }, {"nothing on the GPU"});
  check_throws<ArgumentError>([&] { return bench::profile(work, {}, {.trace = root / "no/file"}); }, {"cannot write"});
  CHECK(bench::profile(work, {"wait"}, {.calls = 2, .allow_several = true}).kernels.at(0).count == 6);
}

TEST_CASE_FIXTURE(Profiling, "beside another client of CUPTI the work runs, and no time is invented") {
  detail::ActivityTrace other_client;
  const bench::Timing timing = bench::measure(work, {.label = "mine"});
  CHECK((timing.stepped_aside && std::isnan(timing.median) && timing.samples == 0 && calls == 2));
  check_has(to_string(timing), {"not timed", "NVTX range \"mine\""});
  const bench::Profile profile = bench::profile(work, {"again"});
  CHECK((profile.stepped_aside && std::isnan(profile.kernels.at(0).mean)));
  CHECK(std::ranges::count(other_client.take(), "_Z4waiti", &detail::Activity::name) == calls);
  // Events need nothing of CUPTI.
  CHECK(bench::measure(work, {.mode = bench::Mode::events}).median == about(500));
}

}  // namespace kiln::test
