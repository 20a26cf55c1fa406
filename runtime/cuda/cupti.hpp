#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <kiln/error.hpp>

struct CUpti_Subscriber_st;

namespace kiln::detail {

/// Something that ran on a GPU.
struct Activity {
  enum class Kind : std::uint8_t { kernel, memset, copy };

  Kind kind = Kind::kernel;
  /// Mangled.
  std::string name{};
  // In nanoseconds.
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint32_t device = 0;
  std::uint32_t stream = 0;
  std::array<int, 3> grid{};
  std::array<int, 3> block{};
  int registers = 0;
  /// A kernel's shared memory, or what was set or copied.
  std::uint64_t bytes = 0;
};

class OtherProfiler : public UnavailableError {
 public:
  OtherProfiler() : UnavailableError{"another profiler, such as Nsight or torch.profiler, is using CUPTI"} {}
};

/// Not to be asked while an ActivityTrace lives.
[[nodiscard]] bool other_profiler_is_attached();

/// Whether the process runs under compute-sanitizer.
[[nodiscard]] bool sanitizer_is_attached();

/// Records what runs on the GPUs while it lives. There can be one at a time in a process.
class ActivityTrace {
 public:
  /// Throws OtherProfiler if that has CUPTI.
  ActivityTrace();
  ~ActivityTrace();
  ActivityTrace(const ActivityTrace&) = delete;
  ActivityTrace& operator=(const ActivityTrace&) = delete;

  /// The work since the last call, in no order. What has not finished has no times.
  std::vector<Activity> take();

 private:
  void stop() noexcept;

  CUpti_Subscriber_st* subscriber_;
};

}  // namespace kiln::detail
