#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <atomic>
#include <optional>
#include <string>
#include <string_view>

#include <kiln/binary.hpp>

// Each function is pinned to the version whose signature Kiln uses: member, symbol, version.
#define KILN_DRIVER_FUNCTIONS(X)                                      \
  X(init, cuInit, 2000)                                               \
  X(error_name, cuGetErrorName, 6000)                                 \
  X(error_text, cuGetErrorString, 6000)                               \
  X(device_count, cuDeviceGetCount, 2000)                             \
  X(device_name, cuDeviceGetName, 2000)                               \
  X(device_attribute, cuDeviceGetAttribute, 2000)                     \
  X(retain_primary_context, cuDevicePrimaryCtxRetain, 7000)           \
  X(primary_context_state, cuDevicePrimaryCtxGetState, 7000)          \
  X(current_context, cuCtxGetCurrent, 4000)                           \
  X(set_context, cuCtxSetCurrent, 4000)                               \
  X(push_context, cuCtxPushCurrent, 4000)                             \
  X(pop_context, cuCtxPopCurrent, 4000)                               \
  X(context_id, cuCtxGetId, 12000)                                    \
  X(context_device, cuCtxGetDevice, 2000)                             \
  X(synchronize_context, cuCtxSynchronize, 2000)                      \
  X(create_stream, cuStreamCreate, 2000)                              \
  X(destroy_stream, cuStreamDestroy, 4000)                            \
  X(stream_context, cuStreamGetCtx, 9020)                             \
  X(stream_capture_status, cuStreamIsCapturing, 10000)                \
  X(synchronize_stream, cuStreamSynchronize, 2000)                    \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, 10010)  \
  X(allocate, cuMemAlloc, 3020)                                       \
  X(free, cuMemFree, 3020)                                            \
  X(copy, cuMemcpyAsync, 4000)                                        \
  X(fill, cuMemsetD8Async, 3020)                                      \
  X(load_library, cuLibraryLoadData, 12000)                           \
  X(unload_library, cuLibraryUnload, 12000)                           \
  X(library_kernel, cuLibraryGetKernel, 12000)                        \
  X(library_global, cuLibraryGetGlobal, 12000)                        \
  X(kernel_function, cuKernelGetFunction, 12000)                      \
  X(function_attribute, cuFuncGetAttribute, 2020)                     \
  X(set_function_attribute, cuFuncSetAttribute, 9000)                 \
  X(launch, cuLaunchKernelEx, 11060)                                  \
  X(active_blocks, cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050) \
  X(best_block_size, cuOccupancyMaxPotentialBlockSize, 6050)          \
  X(active_clusters, cuOccupancyMaxActiveClusters, 11070)

// A member of a struct of further functions, which are looked up when it is constructed.
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is a name being declared
#define KILN_DRIVER_FUNCTION(member, symbol, version) \
  PFN_##symbol##_v##version member = reinterpret_cast<PFN_##symbol##_v##version>(driver_function(#symbol, version))
// NOLINTEND(bugprone-macro-parentheses)

namespace kiln::detail {

struct Driver {
#define KILN_DECLARE(member, symbol, version) PFN_##symbol##_v##version member = nullptr;
  KILN_DRIVER_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE
};

/// Null until the driver is initialized, and again in the child of a fork.
extern std::atomic<const Driver*> usable_driver;

const Driver& initialize_driver();

/// A function with the signature that it had in that version of CUDA. Throws if the driver lacks it.
[[nodiscard]] void* driver_function(const char* symbol, int version);

/// Opens and initializes the driver on first need. Throws if there is no usable GPU.
inline const Driver& driver() {
  const Driver* ready = usable_driver.load(std::memory_order_acquire);
  return ready != nullptr ? *ready : initialize_driver();
}

/// The newest CUDA that the installed driver supports. Does not initialize it.
[[nodiscard]] std::optional<CudaVersion> driver_version();

[[nodiscard]] std::string to_string(CudaVersion version);

[[noreturn]] void throw_cuda_error(CUresult result, std::string_view action);

/// `action` completes "cannot ...".
inline void check(CUresult result, std::string_view action) {
  if (result != CUDA_SUCCESS) [[unlikely]]
    throw_cuda_error(result, action);
}

inline bool is_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  // The default stream cannot be captured.
  if (stream != nullptr) driver().stream_capture_status(stream, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/// Lets this thread make calls that a graph capture in progress would otherwise refuse, and be ruined by.
class OutsideCapture {
 public:
  OutsideCapture() { driver().exchange_capture_mode(&mode_); }
  ~OutsideCapture() { usable_driver.load()->exchange_capture_mode(&mode_); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace kiln::detail
