#pragma once

#include "common.cuh"

namespace kiln::ops::gemv {

/// Adds up `Count` values over the blocks along y, which are a cluster, in the first of them and in a fixed order.
/// The others post theirs and leave: a barrier of the cluster would cost them all half a microsecond.
template <int Count>
struct ClusterSum {
  /// Count floats for each block but the first.
  float* inbox;

#ifdef KILN_GEMV_HOPPER
  __device__ static unsigned arrivals() {
    __shared__ unsigned long long barrier;
    return shared_address(&barrier);
  }

  __device__ static unsigned in_first_block(unsigned address) {
    asm("mapa.shared::cluster.u32 %0, %0, 0;" : "+r"(address));
    return address;
  }

  /// Every thread calls this. Those that have values call await_opening() after a barrier of the block.
  __device__ void open() const {
    if (gridDim.y == 1) return;
    if (threadIdx.x == 0 && blockIdx.y == 0) {
      asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.mbarrier_init.release.cluster;" ::"r"(arrivals())
                   : "memory");
    }
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
  }

  __device__ void await_opening() const {
    if (gridDim.y == 1) return;
    if (threadIdx.x == 0 && blockIdx.y == 0) {
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(arrivals()),
                   "r"((gridDim.y - 1) * Count * 4)
                   : "memory");
    }
    asm volatile("barrier.cluster.wait;" ::: "memory");
  }

  __device__ void post(int index, float value) const {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %1, [%2];" ::"r"(
                     in_first_block(shared_address(inbox + (blockIdx.y - 1) * Count + index))),
                 "f"(value), "r"(in_first_block(arrivals()))
                 : "memory");
  }

  /// For the first block, once the others have posted all their values.
  __device__ float total(int index, float value) const {
    for (int has_arrived = gridDim.y == 1; has_arrived == 0;) {
      asm volatile("{ .reg .pred done; mbarrier.try_wait.parity.shared.b64 done, [%1], 0; selp.s32 %0, 1, 0, done; }"
                   : "=r"(has_arrived)
                   : "r"(arrivals())
                   : "memory");
    }
#pragma unroll
    for (int other = 0; other < max_cluster - 1; ++other) {
      if (other + 1 < gridDim.y) value += inbox[other * Count + index];
    }
    return value;
  }
#else
  // Without clusters, the grid has one block along y.
  __device__ void open() const {}
  __device__ void await_opening() const {}
  __device__ void post(int, float) const {}
  __device__ float total(int, float value) const { return value; }
#endif
};

}  // namespace kiln::ops::gemv
