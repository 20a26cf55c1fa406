#pragma once

#include <cstdio>
#include <cstdlib>

#include "core/text.hpp"
#include "cuda/cupti.hpp"
#include "support/support.hpp"

namespace kiln::test {

inline constexpr int skipped = 77;

/// Without a GPU, ends the process with the status that CTest shows as skipped, or fails under KILN_REQUIRE_GPU=1.
inline void require_gpu() {
  if (device_count() > 0) return;
  const bool required = detail::environment("KILN_REQUIRE_GPU") == "1";
  std::puts(required ? "FAILED: there is no GPU, and KILN_REQUIRE_GPU=1" : "SKIPPED: there is no GPU");
  std::exit(required ? 1 : skipped);
}

inline void skip_under_sanitizer(const char* reason) {
  if (!detail::sanitizer_is_attached()) return;
  std::printf("SKIPPED under compute-sanitizer: %s\n", reason);
  std::exit(skipped);
}

/// The fixture of every test that needs a GPU. A child process decides for itself when CUDA starts.
struct Gpu {
  Gpu() {
    if (!is_child_process()) require_gpu();
  }
};

struct GpuSandbox : Gpu, Sandbox {};

/// racecheck hands each access to shared memory to the host, at some ten million a second. scripts/sanitize sets this.
inline bool is_racecheck() { return detail::environment("KILN_SANITIZER_TOOL") == "racecheck"; }

/// Where a test only repeats its launches, racecheck learns as much from two.
inline int repeats(int usual) { return is_racecheck() ? 2 : usual; }

struct Timed {
  Timed() { skip_under_sanitizer("it holds CUPTI and distorts times"); }
};

/// The fixture of tests that need real times. CUDA starts first, or the sanitizer would not pass on the exit status.
struct TimedSandbox : Gpu, Timed, Sandbox {};

struct Huge {
  Huge() {
    if (is_racecheck()) skip_under_sanitizer("racecheck would take many minutes");
  }
};

/// The fixture of tests that pass billions of elements through shared memory.
struct HugeSandbox : Gpu, Huge, Sandbox {};

/// For tests that check results too. A sanitizer leaves them no times.
inline bool is_timed(const auto& microseconds) { return (microseconds > 0) != detail::sanitizer_is_attached(); }

}  // namespace kiln::test
