#include "fake_driver.hpp"

#include <elf.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>

#include "cuda/driver.hpp"

struct CUkern_st {
  std::string name;
  int capability = 0;
};

struct CUlib_st {
  int capability = 0;
};

struct CUevent_st {
  double microseconds = 0;
};

namespace fake {

std::atomic<int> libraries_loaded;
std::atomic<int> libraries_unloaded;
std::atomic<int> live_allocations;

namespace {

constexpr std::array capabilities{90, 75};

struct Objects {
  std::mutex mutex;
  unsigned long long last_id = 0;
  std::array<CUctx_st, capabilities.size()> primaries;
  std::deque<CUctx_st> contexts;
  std::deque<CUlib_st> libraries;
  std::deque<CUkern_st> kernels;
  std::deque<CUfunc_st> functions;
};
Objects& objects = *new Objects;

// The thread's stack of contexts.
thread_local std::array<CUcontext, 16> stack{};
thread_local std::size_t top = 0;
thread_local std::function<void(const Launch&)> launch_observer;
thread_local double clock = 0;

template <class T>
T* create(std::deque<T>& kind) {
  const std::lock_guard lock{objects.mutex};
  return &kind.emplace_back();
}

void activate(CUcontext context, int device) {
  const std::lock_guard lock{objects.mutex};
  if (context->id != 0) return;
  context->device = device;
  context->id = ++objects.last_id;
}

int from_environment(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoi(text) : otherwise;
}

template <class T, class U>
CUresult answer(T* out, U value) {
  *out = std::move(value);
  return CUDA_SUCCESS;
}

template <class... Args>
CUresult succeed(Args... /*ignored*/) {
  return CUDA_SUCCESS;
}

void* host(CUdeviceptr address) { return reinterpret_cast<void*>(address); }  // NOLINT(performance-no-int-to-ptr)

CUresult allocate(CUdeviceptr* address, std::size_t bytes) {
  if (bytes > std::size_t{1} << 30) return CUDA_ERROR_OUT_OF_MEMORY;
  ++live_allocations;
  return answer(address, reinterpret_cast<CUdeviceptr>(std::malloc(bytes)));
}

CUresult release(CUdeviceptr address) {
  --live_allocations;
  std::free(host(address));
  return CUDA_SUCCESS;
}

int device_attribute(CUdevice_attribute which, int device) {
  const int capability = capabilities.at(static_cast<std::size_t>(device));
  if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return capability / 10;
  if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) return capability % 10;
  return which == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN ? max_shared_bytes : 132;
}

CUresult load_library(CUlibrary* library, const void* image, CUjit_option* /*options*/, void** /*values*/,
                      unsigned /*count*/, CUlibraryOption* /*library_options*/, void** /*library_values*/,
                      unsigned /*library_count*/) {
  Elf64_Ehdr header{};
  std::memcpy(&header, image, sizeof header);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return CUDA_ERROR_INVALID_IMAGE;
  *library = create(objects.libraries);
  (*library)->capability = static_cast<int>(header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff);
  ++libraries_loaded;
  return CUDA_SUCCESS;
}

CUresult kernel_function(CUfunction* function, CUkernel kernel) {
  if (stack[top] == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (kernel->capability != capabilities.at(static_cast<std::size_t>(stack[top]->device))) {
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  }
  *function = create(objects.functions);
  (*function)->name = kernel->name;
  (*function)->context_id = stack[top]->id;
  return CUDA_SUCCESS;
}

/// The one kernel that runs here, since a tuner's check cannot do without it.
CUresult copy_changes(void** arguments) {
  const auto bytes = [&](int argument) { return *static_cast<unsigned char**>(arguments[argument]); };
  for (long long index = 0; index < *static_cast<long long*>(arguments[4]); ++index) {
    if (bytes(2)[index] != bytes(3)[index]) bytes(0)[index] = bytes(1)[index];
  }
  return CUDA_SUCCESS;
}

CUresult launch(const CUlaunchConfig* config, CUfunction function, void** arguments, void** /*extra*/) {
  CUcontext context = stack[top];
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (function->context_id != context->id || (config->hStream != nullptr && config->hStream->context != context)) {
    return CUDA_ERROR_INVALID_HANDLE;
  }
  if (std::cmp_greater(config->sharedMemBytes, function->shared_limit.load())) return CUDA_ERROR_INVALID_VALUE;
  if (config->numAttrs > 0 && config->attrs[0].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
      config->attrs[0].value.clusterDim.x > (function->large_clusters ? 16U : 8U)) {
    return CUDA_ERROR_INVALID_CLUSTER_SIZE;
  }
  if (function->name == "kiln_copy_changes") return copy_changes(arguments);
  if (launch_observer) launch_observer({*config, *function, *context, arguments});
  return CUDA_SUCCESS;
}

void add_devices_and_contexts(kiln::detail::Driver& cuda) {
  cuda.init = [](unsigned) { return static_cast<CUresult>(from_environment("FAKE_CUDA_INIT_RESULT", 0)); };
  cuda.error_name = [](CUresult, const char** name) { return answer(name, "CUDA_ERROR_FAKE"); };
  cuda.error_text = [](CUresult, const char** text) { return answer(text, "the fake driver refused"); };
  cuda.device_count = [](int* count) { return answer(count, int{capabilities.size()}); };
  cuda.device_name = [](char* name, int, CUdevice device) { return answer(name, static_cast<char>('F' + device)); };
  cuda.device_attribute = [](int* value, CUdevice_attribute which, CUdevice device) {
    return answer(value, device_attribute(which, device));
  };
  cuda.retain_primary_context = [](CUcontext* context, CUdevice device) {
    *context = &objects.primaries.at(static_cast<std::size_t>(device));
    activate(*context, device);
    return CUDA_SUCCESS;
  };
  cuda.primary_context_state = [](CUdevice device, unsigned* /*flags*/, int* is_active) {
    return answer(is_active, objects.primaries.at(static_cast<std::size_t>(device)).id != 0 ? 1 : 0);
  };
  cuda.current_context = [](CUcontext* context) { return answer(context, stack[top]); };
  cuda.set_context = [](CUcontext context) { return answer(&stack[top], context); };
  cuda.push_context = [](CUcontext context) { return answer(&stack.at(++top), context); };
  cuda.pop_context = [](CUcontext* context) { return answer(context, stack.at(top--)); };
  cuda.context_id = [](CUcontext context, unsigned long long* id) {
    return context->id == 0 ? CUDA_ERROR_CONTEXT_IS_DESTROYED : answer(id, context->id.load());
  };
  cuda.context_device = [](CUdevice* device) { return answer(device, stack[top]->device); };
  cuda.synchronize_context = succeed;
}

void add_streams_and_memory(kiln::detail::Driver& cuda) {
  cuda.create_stream = [](CUstream* stream, unsigned) { return answer(stream, new CUstream_st{stack[top]}); };
  cuda.destroy_stream = [](CUstream stream) {
    delete stream;
    return CUDA_SUCCESS;
  };
  cuda.stream_context = [](CUstream stream, CUcontext* context) { return answer(context, stream->context); };
  cuda.stream_capture_status = [](CUstream stream, CUstreamCaptureStatus* status) {
    return answer(status, stream->capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE);
  };
  cuda.synchronize_stream = succeed;
  cuda.exchange_capture_mode = succeed;
  cuda.allocate = allocate;
  cuda.free = release;
  cuda.copy = [](CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream) {
    return succeed(std::memcpy(host(to), host(from), bytes));
  };
  cuda.fill = [](CUdeviceptr to, unsigned char value, std::size_t bytes, CUstream) {
    return succeed(std::memset(host(to), value, bytes));
  };
}

void add_kernels(kiln::detail::Driver& cuda) {
  cuda.load_library = load_library;
  cuda.unload_library = [](CUlibrary) { return succeed(++libraries_unloaded); };
  cuda.library_kernel = [](CUkernel* kernel, CUlibrary library, const char* name) {
    *kernel = create(objects.kernels);
    return answer(*kernel, CUkern_st{name, library->capability});
  };
  cuda.kernel_function = kernel_function;
  cuda.function_attribute = [](int* value, CUfunction_attribute which, CUfunction function) {
    if (which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return answer(value, function->shared_limit.load());
    return answer(value, which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0);
  };
  cuda.set_function_attribute = [](CUfunction function, CUfunction_attribute which, int value) {
    return which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? answer(&function->shared_limit, value)
                                                                    : answer(&function->large_clusters, true);
  };
  cuda.launch = launch;
  // Only a GPU can answer these.
  const auto unsupported = [](auto...) { return CUDA_ERROR_NOT_SUPPORTED; };
  cuda.library_global = unsupported;
  cuda.active_blocks = unsupported;
  cuda.best_block_size = unsupported;
  cuda.active_clusters = unsupported;
}

struct EntryPoints {
  template <class Function>
  void operator()(std::string_view symbol, Function function) {
    functions[symbol] = reinterpret_cast<void*>(+function);
  }

  std::map<std::string_view, void*> functions;
};

void add_events(EntryPoints& add) {
  add("cuEventCreate", [](CUevent* event, unsigned) { return answer(event, new CUevent_st); });
  add("cuEventDestroy", [](CUevent event) { return delete event, CUDA_SUCCESS; });
  add("cuEventRecord", [](CUevent event, CUstream) { return answer(&event->microseconds, clock); });
  add("cuEventElapsedTime", [](float* milliseconds, CUevent start, CUevent end) {
    return answer(milliseconds, static_cast<float>((end->microseconds - start->microseconds) / 1000));
  });
  for (const char* symbol : {"cuStreamWaitEvent", "cuStreamBeginCapture", "cuStreamEndCapture", "cuGraphGetNodes",
                             "cuGraphDestroy", "cuGraphInstantiateWithFlags", "cuGraphLaunch", "cuGraphExecDestroy"}) {
    add(symbol, [] { return CUDA_ERROR_NOT_SUPPORTED; });
  }
}

void add_scratch(EntryPoints& add) {
  add("cuMemHostAlloc",
      [](void** address, std::size_t bytes, unsigned) { return answer(address, std::malloc(bytes)); });
  add("cuMemFreeHost", [](void* address) { return std::free(address), CUDA_SUCCESS; });
  add("cuMemPoolCreate",
      [](CUmemoryPool* pool, const CUmemPoolProps*) { return answer(pool, reinterpret_cast<CUmemoryPool>(&objects)); });
  add("cuMemPoolSetAttribute", succeed<CUmemoryPool, CUmemPool_attribute, void*>);
  add("cuMemAllocFromPoolAsync",
      [](CUdeviceptr* address, std::size_t bytes, CUmemoryPool, CUstream) { return allocate(address, bytes); });
  add("cuMemFreeAsync", [](CUdeviceptr address, CUstream) { return release(address); });
}

std::map<std::string_view, void*> entry_points() {
  kiln::detail::Driver cuda;
  add_devices_and_contexts(cuda);
  add_streams_and_memory(cuda);
  add_kernels(cuda);
#define KILN_ENTRY(member, symbol, version) {#symbol, reinterpret_cast<void*>(cuda.member)},
  EntryPoints all{{KILN_DRIVER_FUNCTIONS(KILN_ENTRY)}};
  add_events(all);
  add_scratch(all);
#if CUDA_VERSION >= 12040  // Older headers have no green contexts.
  all("cuCtxGetDevResource", [](CUcontext context, CUdevResource* resource, CUdevResourceType) {
    return answer(&resource->sm.smCount, context->multiprocessors);
  });
#endif
  return all.functions;
}

}  // namespace

void on_launch(std::function<void(const Launch&)> observer) { launch_observer = std::move(observer); }

void spend(double microseconds) { clock += microseconds; }

CUcontext create_context(int device) {
  CUcontext context = create(objects.contexts);
  activate(context, device);
  return context;
}

CUcontext current_context() { return stack[top]; }
void set_context(CUcontext context) { stack[top] = context; }

}  // namespace fake

// For tests in Python, through ctypes.
extern "C" void fake_on_launch(void (*observer)(const CUlaunchConfig*, int device, void** arguments)) {
  fake::on_launch([=](const fake::Launch& launch) {
    if (observer != nullptr) observer(&launch.config, launch.context.device, launch.arguments);
  });
}

extern "C" void fake_spend(double microseconds) { fake::spend(microseconds); }

extern "C" CUstream fake_create_stream(int device) {
  CUcontext context = nullptr;
  reinterpret_cast<PFN_cuDevicePrimaryCtxRetain_v7000>(fake::entry_points().at("cuDevicePrimaryCtxRetain"))(&context,
                                                                                                            device);
  return new CUstream_st{context};
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
CUresult cuDriverGetVersion(int* version) {
  return fake::answer(version, fake::from_environment("FAKE_CUDA_VERSION", 13000));
}

CUresult cuGetProcAddress_v2(const char* symbol, void** address, int /*version*/, cuuint64_t /*flags*/,
                             CUdriverProcAddressQueryResult* /*status*/) {
  static const auto functions = fake::entry_points();
  return fake::answer(address, functions.at(symbol));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
