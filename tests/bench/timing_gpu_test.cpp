#include <cuda_runtime_api.h>

#include <chrono>
#include <memory>
#include <thread>

#include "support/bench.hpp"
#include "support/gpu.hpp"

namespace kiln::test {
namespace {

using bench::measure;
using bench::Mode;

constexpr std::array gpu_modes{Mode::gpu, Mode::events, Mode::graph};

/// One that does not wait for the default stream, as frameworks' do not.
std::shared_ptr<CUstream_st> independent_stream() {
  cudaStream_t stream = nullptr;
  REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  return {stream, cudaStreamDestroy};
}

void pause_host(int microseconds) { std::this_thread::sleep_for(std::chrono::microseconds{microseconds}); }

struct Timers : TimedSandbox {
  Kernel wait = waiting_kernel();

  [[nodiscard]] bench::Work waiting(int microseconds) const {
    return [=, this](StreamHandle stream) { wait.launch({.stream = stream}, microseconds); };
  }
};

}  // namespace

TEST_CASE_FIXTURE(Timers, "every mode finds a kernel on a stream that is not the default") {
  const auto stream = independent_stream();
  const auto on_its_own = [&] { wait.launch({.stream = stream.get()}, 1000); };
  for (const Mode mode : {Mode::gpu, Mode::events, Mode::graph, Mode::host_synchronized}) {
    INFO(name_of(mode));
    CHECK(measure(waiting(1000), {.mode = mode}).median == about(1000));
    CHECK(measure(on_its_own, {.mode = mode, .stream = stream.get()}).median == about(1000));
    if (mode != Mode::graph) CHECK(measure(on_its_own, {.mode = mode, .cold_l2 = false}).median == about(1000));
  }
  CHECK(measure(on_its_own, {.mode = Mode::host}).median < 500);
  check_throws<ArgumentError>([&] { return measure(on_its_own, {.mode = Mode::graph}); }, {"takes a stream"});
}

TEST_CASE_FIXTURE(Timers, "the host's delay is reported apart from the GPU's time") {
  for (const Mode mode : {Mode::gpu, Mode::events}) {
    const auto late = [&](StreamHandle stream) {
      for (int half = 0; half < 2; ++half) {
        pause_host(2000);
        wait.launch({.stream = stream}, 100);
      }
    };
    const bench::Timing timing = measure(late, {.mode = mode});
    CHECK(timing.median == about(200));
    CHECK(timing.host >= 4000);
  }
}

TEST_CASE_FIXTURE(Timers, "the gpu mode counts overlaps once and sees memsets and copies") {
  const Stream one;
  const Stream other;
  CHECK(measure([&] { waiting(2000)(one), waiting(2000)(other); }).median == about(2000));
  const Buffer buffer{DType::uint8, 1 << 20};
  for (const Mode mode : {Mode::gpu, Mode::events}) {
    CHECK(measure([&] { fill_bytes(buffer, 1); }, {.mode = mode}).min > 0);
    CHECK(measure([&] { wait.launch({}, 0); }, {.mode = mode, .cold_l2 = false}).min > 0);
  }
  CHECK(measure([&] { return to_vector<std::uint8_t>(buffer); }).min > 0);
}

TEST_CASE_FIXTURE(Timers, "work that launches nothing is an error in each GPU mode") {
  for (const Mode mode : gpu_modes) {
    for (const bool cold : {true, false}) {
      const bench::TimingOptions options{.mode = mode, .cold_l2 = cold, .reset = waiting(10)};
      check_throws<ArgumentError>([&] { return measure([](StreamHandle) {}, options); }, {"nothing"});
      if (mode != Mode::graph) check_throws<ArgumentError>([&] { return measure([] {}, options); }, {"nothing"});
    }
  }
}

TEST_CASE_FIXTURE(Timers, "each sample starts from the reset, which is not counted") {
  const Kernel twice = Program{"twice.cu", R"(
    __global__ void twice(int* x, int* stale) { *stale += *x != 1, *x *= 2; })"}
                           .kernel("twice");
  const Buffer x{std::vector{0}};
  const Buffer stale{std::vector{0}};
  const auto elsewhere = independent_stream();
  const auto reset = [&] {
    copy_to_device(x, std::vector{1});
    wait.launch({.stream = elsewhere.get()}, 2000);
  };
  for (const Mode mode : {Mode::gpu, Mode::events, Mode::graph, Mode::host, Mode::host_synchronized}) {
    const auto work = [&](StreamHandle stream) { twice.launch({.stream = stream}, x, stale); };
    CHECK(measure(work, {.mode = mode, .cold_l2 = false, .reset = reset}).median < 1000);
  }
  CHECK(to_vector<int>(stale)[0] == 0);
}

TEST_CASE_FIXTURE(Timers, "a warm graph holds many calls") {
  const bench::Timing timing = measure(waiting(50), {.mode = Mode::graph, .cold_l2 = false});
  CHECK(timing.calls_per_sample > 1);
  CHECK(timing.median == about(50));
}

TEST_CASE_FIXTURE(Timers, "work that a mode cannot time is refused, and leaves the timers usable") {
  const auto waits = [&](StreamHandle stream) { waiting(10)(stream), synchronize(stream); };
  check_throws<ArgumentError>([&] { return measure(waits, {.mode = Mode::events}); }, {"waits for the GPU"});
  check_throws<ArgumentError>([&] { return measure(waits, {.mode = Mode::graph}); }, {"neither wait"});
  for (const Mode mode : gpu_modes) {
    int calls = 0;
    const auto fails_later = [&](StreamHandle stream) {
      if (++calls == 2) throw std::range_error{"mine"};
      waiting(10)(stream);
    };
    check_throws<std::range_error>([&] { return measure(fails_later, {.mode = mode}); }, {"mine"});
    CHECK(measure(waiting(500), {.mode = mode}).median == about(500));
  }
}

TEST_CASE_FIXTURE(Timers, "threads take turns at timing") {
  std::array<double, 3> times{};
  run_in_threads(3, [&](int thread) { times.at(static_cast<std::size_t>(thread)) = measure(waiting(500)).median; });
  for (const double time : times) CHECK(time == about(500));
}

TEST_CASE_FIXTURE(Timers, "floors take any mode and byte count") {
  for (const Mode mode : gpu_modes) {
    CHECK(bench::read_floor(1 << 20, {.mode = mode}).mode == mode);
    CHECK(bench::write_floor(0, {.mode = mode}).min > 0);
    CHECK(bench::memory_floor({1001, 77}, {.mode = mode}).min > 0);
  }
  check_throws<ArgumentError>([] { return bench::read_floor(-1); }, {"-1 bytes"});
}

}  // namespace kiln::test
