#pragma once

#include <atomic>
#include <cstdlib>
#include <string>
#include <vector>

#include <kiln/tuner.hpp>

#include "fake_driver/fake_driver.hpp"
#include "support/support.hpp"

namespace kiln::test {

inline const std::string doubling_source = R"(
  template <class T, int Unroll>
  __global__ void twice(T* x) { static_assert(Unroll > 0, "no unrolling"); }
)";

/// The fixture of tuning on the fake driver. There, a launch doubles the first element, and is fastest with the block
/// size that is nearest to `best_block`.
struct Tuning : Sandbox {
  Tuning() {
    fake::set_context(nullptr);
    watch_this_thread();
  }
  ~Tuning() { fake::on_launch(nullptr); }
  Tuning(const Tuning&) = delete;
  Tuning& operator=(const Tuning&) = delete;

  void watch_this_thread() {
    fake::on_launch([this](const fake::Launch& launch) {
      if (!launch.function.name.contains("twice")) return;
      ++launches;
      block = static_cast<int>(launch.config.blockDimX);
      grid = static_cast<int>(launch.config.gridDimX);
      shared_bytes = static_cast<int>(launch.config.sharedMemBytes);
      fake::spend(10 + std::abs(block - best_block));
      if (auto* x = *static_cast<float**>(launch.arguments[0])) *x *= 2;
    });
  }

  /// It knows nothing yet, as in a later process.
  [[nodiscard]] Tuner new_tuner() const { return {Program{"twice.cu", source, options}.kernel("twice"), candidates}; }

  /// Launches a new tuner once.
  [[nodiscard]] Choice choose(const TunedConfig& config = {.size = 1000}) const {
    const Tuner tuner = new_tuner();
    tuner(DType::float32).launch(config, Buffer{std::vector{1.0F}});
    return tuner.choices().at(0);
  }

  std::string source = doubling_source;
  ProgramOptions options{};
  std::vector<Candidate> candidates{{.arguments = {1}, .block = 32, .tile = 32},
                                    {.arguments = {1}, .block = 64, .tile = 64},
                                    {.arguments = {2}, .block = 128, .tile = 256},
                                    {.arguments = {4}, .block = 256, .tile = 1024}};
  int best_block = 128;
  std::atomic<int> launches = 0;
  // Of the latest launch.
  std::atomic<int> block = 0;
  std::atomic<int> grid = 0;
  std::atomic<int> shared_bytes = 0;
};

}  // namespace kiln::test
