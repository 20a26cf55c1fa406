#include <kiln/device.hpp>

#include <array>
#include <map>
#include <tuple>

#include <kiln/error.hpp>

#include "core/busy.hpp"
#include "core/immortal.hpp"
#include "launch/context.hpp"

namespace kiln {

using detail::check;
using detail::driver;

namespace {

DeviceInfo query_device(int device) {
  detail::check_device_number(device);
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    check(driver().device_attribute(&value, which, device), "query the GPU");
    return value;
  };
  std::array<char, 256> name{};
  check(driver().device_name(name.data(), static_cast<int>(name.size()), device), "query the GPU");
  return {
      .name = name.data(),
      .target = Target{10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                       attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)},
      .multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .l2_bytes = static_cast<std::size_t>(attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)),
      .max_shared_bytes = static_cast<std::size_t>(attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN))};
}

}  // namespace

int device_count() {
  try {
    int count = 0;
    check(driver().device_count(&count), "count the GPUs");
    return count;
  } catch (const UnavailableError&) {
    return 0;
  }
}

int current_device() {
  CUcontext current = nullptr;
  check(driver().current_context(&current), "find the current context");
  return current != nullptr ? detail::ContextScope{}.context().device : 0;
}

const DeviceInfo& device_info(int device) {
  static detail::Immortal<std::mutex> mutex;
  static detail::Immortal<std::map<int, DeviceInfo>> all;
  thread_local const std::pair<const int, DeviceInfo>* last = nullptr;
  // Throws in a forked child, which inherits the answers but cannot use the GPUs.
  std::ignore = driver();
  if (last == nullptr || last->first != device) {
    const detail::Lock lock{mutex.value};
    const auto found = all.value.find(device);
    last = &*(found != all.value.end() ? found : all.value.emplace(device, query_device(device)).first);
  }
  return last->second;
}

void synchronize() {
  const detail::ContextScope scope;
  check(driver().synchronize_context(), "finish the GPU's work");
}

DeviceScope::DeviceScope(int device) {
  check(driver().push_context(detail::primary_context(device)), "enter a context");
}

DeviceScope::~DeviceScope() { detail::pop_context(); }

}  // namespace kiln
