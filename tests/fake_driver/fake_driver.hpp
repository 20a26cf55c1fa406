#pragma once

#include <cuda.h>

#include <atomic>
#include <functional>
#include <string>

// A stand-in for libcuda.so.1 with two GPUs, sm_90 and sm_75. It runs no kernel, but refuses what the real driver
// refuses: a wrong context, a cubin for another GPU, shared memory or clusters without opting in.
// FAKE_CUDA_VERSION and FAKE_CUDA_INIT_RESULT set its version and what cuInit returns.

struct CUctx_st {
  int device = 0;
  /// Unless it has the whole GPU.
  unsigned multiprocessors = ~0U >> 1;
  /// Zero once destroyed.
  std::atomic<unsigned long long> id{0};
};

struct CUstream_st {
  CUcontext context = nullptr;
  bool capturing = false;
};

struct CUfunc_st {
  std::string name;
  unsigned long long context_id = 0;
  std::atomic<int> shared_limit{48 * 1024};
  std::atomic<bool> large_clusters{false};
};

namespace fake {

inline constexpr int max_shared_bytes = 227 * 1024;

struct Launch {
  const CUlaunchConfig& config;
  const CUfunc_st& function;
  const CUctx_st& context;
  void** arguments;
};

/// Sees each launch that the calling thread makes.
void on_launch(std::function<void(const Launch&)> observer);

/// Moves on the clock that the calling thread's events read, as a kernel would.
void spend(double microseconds);

CUcontext create_context(int device);
CUcontext current_context();
void set_context(CUcontext context);

extern std::atomic<int> libraries_loaded;
extern std::atomic<int> libraries_unloaded;
extern std::atomic<int> live_allocations;

}  // namespace fake
