// Many threads, each on a stream of its own, compile, tune, launch and check. Memory must level off.
//
//   soak [SECONDS]

#include <fmt/format.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <future>
#include <thread>

#include <kiln/kiln.hpp>
#include <kiln/tuner.hpp>

#include "core/fail.hpp"
#include "launch/context.hpp"
#include "suites/common.hpp"

namespace {

using namespace kiln;

constexpr int thread_count = 12;
constexpr int side = 600;
constexpr int launches_in_round = 200;

std::atomic<int> rounds{0};

/// A program that nobody has compiled, then ready ops. It ends with x = 2 * launches_in_round + y everywhere.
void run_round(StreamHandle stream) {
  const int number = rounds++;
  const Buffer x{DType::int32, {side, side}};
  const Buffer y{std::vector(side * side, number), {side, side}};
  const Buffer medians{DType::int32, side};
  const Buffer indices{DType::int64, side};
  const Tensor y_transposed = y.as_strided(y.shape(), {1, side});
  fill_bytes(x, 0, stream);

  const Kernel kernel =
      Program{"count.cu", fmt::format("template <int N> __global__ void count(int* x) {{ x[blockIdx.x * N + "
                                      "threadIdx.x] += 1; }} // {}",
                                      number)}
          .kernel("count");
  const Tuner tuner{kernel, {{{100}, 100, 100}, {{200}, 200, 200}}};
  for (int launch = 0; launch < launches_in_round; ++launch) {
    if (number % 8 == 0) {
      tuner.launch({.size = x.size(), .stream = stream}, x);
    } else {
      kernel(side).launch({.grid = side, .block = side, .stream = stream}, x);
    }
    ops::add(x, x, 1, stream);
  }
  ops::add(x, x, y_transposed, stream);
  ops::median(medians, indices, x, 0, stream);
  if (to_vector<int>(medians, stream) != std::vector(side, 2 * launches_in_round + number))
    detail::fail<Error>("round {} gave a wrong result", number);
}

void print_memory(double seconds) {
  constexpr double mebibyte = 1 << 20;
  double pages = 0;
  std::ifstream{"/proc/self/statm"} >> pages >> pages;
  const detail::ContextScope scope;
  std::size_t free = 0;
  std::size_t total = 0;
  detail::check(reinterpret_cast<PFN_cuMemGetInfo_v3020>(detail::driver_function("cuMemGetInfo", 3020))(&free, &total),
                "ask for the free memory");
  fmt::print("{:8.0f} {:8} {:10.1f} {:10.1f}\n", seconds, rounds.load(), pages * 4096 / mebibyte,
             static_cast<double>(total - free) / mebibyte);
}

}  // namespace

int main(int count, char** arguments) try {
  constexpr int stages = 8;
  const std::chrono::duration<double> stage{(count > 1 ? std::stod(arguments[1]) : 60) / stages};
  const suites::TemporaryFolder cache;
  configure({.cache_dir = cache.path, .cache_limits = {.entries = 100}, .nvrtc = settings().nvrtc});
  fmt::print("{:>8} {:>8} {:>10} {:>10}\n", "seconds", "rounds", "host MiB", "GPU MiB");
  for (int number = 1; number <= stages; ++number) {
    std::vector<std::future<void>> threads(thread_count);
    for (auto& thread : threads) {
      thread = std::async(std::launch::async, [end = std::chrono::steady_clock::now() + stage] {
        const Stream stream;
        while (std::chrono::steady_clock::now() < end) run_round(stream);
      });
    }
    for (auto& thread : threads) thread.get();
    print_memory(number * stage.count());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
