#pragma once

#include <cstddef>
#include <string>

#include <kiln/target.hpp>

namespace kiln {

struct DeviceInfo {
  std::string name;
  Target target;
  int multiprocessors;
  std::size_t l2_bytes;
  /// Static and dynamic together, for one block.
  std::size_t max_shared_bytes;
};

/// Zero on a machine with no driver or no GPU. Initializes CUDA.
[[nodiscard]] int device_count();

/// The GPU of the calling thread's context; 0 if it has none.
[[nodiscard]] int current_device();

/// The driver is asked once, and the answer lasts as long as the process.
[[nodiscard]] const DeviceInfo& device_info(int device = current_device());

/// Waits for all work in the current context, and throws if any of it failed.
void synchronize();

/// Makes a GPU current for this thread until the end of the scope.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
};

}  // namespace kiln
