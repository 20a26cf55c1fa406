#pragma once

#include "ops/warp.cuh"
#include "plan.hpp"

// The blocks along y share their slices. Each counts into tables of its own, and a crew shows it the totals.

namespace kiln::ops::selection {

/// Blocks that read each other's shared memory. Without clusters, there is only one.
struct Cluster {
  unsigned blocks;

#if __CUDA_ARCH__ >= 900 && !defined(KILN_PORTABLE)
  /// What the blocks wrote before, they all see after.
  __device__ void meet() const {
    if (blocks == 1) return __syncthreads();
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  }

  /// A meeting that covers only what each wrote to its own shared memory, and so spares a trip to L2.
  __device__ void show() const {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
    if (blocks == 1) return __syncthreads();
    asm volatile(
        "fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed;"
        "barrier.cluster.wait; fence.acquire.sync_restrict::shared::cluster.cluster;" ::
            : "memory");
#else
    meet();
#endif
  }

  template <class T>
  __device__ T* in_block(T* own, unsigned block) const {
    if (blocks > 1) asm("mapa.u64 %0, %0, %1;" : "+l"(own) : "r"(block));
    return own;
  }
#else
  __device__ void meet() const { __syncthreads(); }
  __device__ void show() const { __syncthreads(); }

  template <class T>
  __device__ T* in_block(T* own, unsigned) const {
    return own;
  }
#endif

  template <class Found>
  __device__ void publish(const Found*, int, bool) const {
    show();
  }

  /// After this, a block may clear its tables or end. Each has stored a result of all that it read from the others, so
  /// those reads need no fence.
  __device__ void withdraw() const {
    if (blocks > 1) show();
  }

  /// Calls `read` with each of the tables whose sum is the total.
  template <class Found, class Read>
  __device__ void gather(const Found& own, const Read& read) const {
    if (blocks == 1) return read(own);
    constexpr int at_once = 4;
#pragma unroll 1
    for (unsigned first = 0; first < blocks; first += at_once) {
#pragma unroll
      for (unsigned i = 0; i < at_once; ++i) {
        if (first + i < blocks) read(*in_block(&own, first + i));
      }
    }
  }

  /// The one table, and list, that all blocks append to.
  template <class T>
  __device__ T* common(T* own) const {
    return in_block(own, 0);
  }
};

/// Blocks that add up their tables in global memory. They must all be running.
template <class Found>
struct Relay {
  /// The block's own tables, and the crew's for the first pass.
  const Found* own_tables;
  Found* first_tables;
  long long slice_count;
  /// Each pass ends with one.
  unsigned meetings = 0;

  __device__ void meet() {
    ++meetings;
    __syncthreads();
    if (threadIdx.x == 0) {
      unsigned* const counter = &first_tables->arrivals;
      asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory");
      for (unsigned arrived = 0; arrived < meetings * gridDim.y;)
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(arrived) : "l"(counter) : "memory");
    }
    __syncthreads();
  }

  __device__ void publish(const Found* own, int columns, bool has_indices) {
    Found* const tables = first_tables + meetings * slice_count;
    constexpr int at_once = 4;
    constexpr int part = Found::words / at_once;
#pragma unroll 1
    for (unsigned item = threadIdx.x; item < columns * part; item += blockDim.x) {
      unsigned counts[at_once];
#pragma unroll
      for (int i = 0; i < at_once; ++i) counts[i] = own[item / part].counts[item % part + i * part];
      unsigned* const to = &tables[item / part].counts[item % part];
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        const bool is_index = has_indices && i >= at_once / 2;
        if (counts[i] != 0 && is_index) atomicMax(to + i * part, counts[i]);
        if (counts[i] != 0 && !is_index) atomicAdd(to + i * part, counts[i]);
      }
    }
    const int lane = threadIdx.x % warp_size;
#pragma unroll 1
    for (int column = threadIdx.x / warp_size; column < columns; column += blockDim.x / warp_size) {
      // This warp has summed these groups.
      const Found& from = own[column];
      Found& to = tables[column];
      if (from.group_counts[lane] != 0) atomicAdd(&to.group_counts[lane], from.group_counts[lane]);
      if (lane < Found::flag_words && from.flags[lane] != 0) atomicOr(&to.flags[lane], from.flags[lane]);
    }
    meet();
  }

  __device__ void withdraw() const {}

  template <class Read>
  __device__ void gather(const Found& own, const Read& read) const {
    read(common(&own)[(meetings - 1) * slice_count]);
  }

  __device__ Found* common(const Found* own) const { return first_tables + (own - own_tables); }
};

}  // namespace kiln::ops::selection
