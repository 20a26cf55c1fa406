#include "launch/context.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <tuple>
#include <utility>

#include <kiln/device.hpp>

#include "core/fail.hpp"

namespace kiln::detail {
namespace {

constexpr int max_devices = 256;

/// Retained once and never released, so that memory and loaded kernels outlive any one user.
std::array<std::atomic<CUcontext>, max_devices> primary_contexts{};

bool has_id(CUcontext handle) {
  unsigned long long id = 0;
  return driver().context_id(handle, &id) == CUDA_SUCCESS;
}

bool is_default(CUstream stream) {
  return stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

/// After cudaDeviceReset, retaining a primary context again revives it.
void revive(CUcontext handle) {
  const auto known = std::ranges::find_if(primary_contexts, [&](const auto& primary) { return primary == handle; });
  if (known != primary_contexts.end())
    std::ignore = primary_context(static_cast<int>(known - primary_contexts.begin()));
}

int device_of(CUcontext handle) {
  const Driver& cuda = driver();
  check(cuda.push_context(handle), "enter a context");
  CUdevice device = 0;
  const CUresult result = cuda.context_device(&device);
  cuda.pop_context(&handle);
  check(result, "find the GPU of a context");
  return device;
}

Context identify(const Driver& cuda, CUcontext handle) {
  // A thread tends to stay in one context, and each driver call is a good part of a launch's overhead.
  thread_local Context last;
  unsigned long long id = 0;
  if (cuda.context_id(handle, &id) != CUDA_SUCCESS) [[unlikely]] {
    revive(handle);
    check(cuda.context_id(handle, &id), "use the context");
  }
  if (id != last.id || handle != last.handle) [[unlikely]]
    last = {handle, id, device_of(handle)};
  return last;
}

}  // namespace

bool Context::is_alive() const noexcept {
  const Driver* cuda = usable_driver.load();
  unsigned long long id_now = 0;
  return cuda != nullptr && cuda->context_id(handle, &id_now) == CUDA_SUCCESS && id_now == id;
}

int Context::multiprocessors() const {
  const int all = device_info(device).multiprocessors;
#if CUDA_VERSION >= 12040
  // Green contexts came with this function.
  static const auto resource_of = [] {
    const auto [major, minor] = driver_version().value_or(CudaVersion{});
    void* address =
        std::pair{major, minor} >= std::pair{12, 4} ? driver_function("cuCtxGetDevResource", 12040) : nullptr;
    return reinterpret_cast<PFN_cuCtxGetDevResource_v12040>(address);
  }();
  CUdevResource resource{};
  if (resource_of != nullptr && resource_of(handle, &resource, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS)
    return std::min(all, static_cast<int>(resource.sm.smCount));
#endif
  return all;
}

void check_device_number(int device) {
  int count = 0;
  check(driver().device_count(&count), "count the GPUs");
  if (device < 0 || device >= std::min(count, max_devices))
    fail("there is no GPU {}; this process sees {}", device, count);
}

CUcontext primary_context(int device) {
  check_device_number(device);
  auto& known = primary_contexts[static_cast<std::size_t>(device)];
  CUcontext handle = known;
  if (handle == nullptr || !has_id(handle)) {
    check(driver().retain_primary_context(&handle, device), "create a context");
    known = handle;
  }
  return handle;
}

void keep_primary_contexts() {
  const Driver* cuda = usable_driver.load();
  int count = 0;
  if (cuda == nullptr || cuda->device_count(&count) != CUDA_SUCCESS) return;
  for (int device = 0; device < count; ++device) {
    unsigned flags = 0;
    int is_active = 0;
    CUcontext handle = nullptr;
    if (cuda->primary_context_state(device, &flags, &is_active) == CUDA_SUCCESS && is_active != 0)
      cuda->retain_primary_context(&handle, device);
  }
}

ContextScope::ContextScope(CUstream stream, int device) {
  const Driver& cuda = driver();
  CUcontext current = nullptr;
  check(cuda.current_context(&current), "find the current context");
  if (!is_default(stream)) {
    CUcontext handle = nullptr;
    check(cuda.stream_context(stream, &handle), "use the stream");
    context_ = identify(cuda, handle);
    if (device != any_device && device != context_.device) {
      fail("the tensors are on GPU {}, but the stream is on GPU {}", device, context_.device);
    }
  } else {
    if (current == nullptr && device <= 0) [[unlikely]] {
      current = primary_context(0);
      check(cuda.set_context(current), "enter a context");
    }
    if (current != nullptr) context_ = identify(cuda, current);
    if (device != any_device && device != context_.device) context_ = identify(cuda, primary_context(device));
  }
  if (context_.handle != current) push(context_.handle);
}

ContextScope::ContextScope(const Context& context) : context_{context} { push(context.handle); }

void ContextScope::push(CUcontext handle) {
  check(driver().push_context(handle), "enter a context");
  pushed_ = true;
}

void pop_context() noexcept {
  CUcontext popped = nullptr;
  if (const Driver* cuda = usable_driver.load()) cuda->pop_context(&popped);
}

}  // namespace kiln::detail
