#pragma once

#include "operand.cuh"

// Visits the elements in the order of the first output's memory.

namespace kiln::ops::elementwise {

/// A thread's `Count` vectors of `Width` elements.
template <int Count, int Width, int Rank, class Plan>
struct Visit {
  using Index = typename Plan::Index;

  template <class Operand>
  struct Vectors {
    Operand of[Count];
  };

  const Plan& plan;
  /// The number of each vector's first element.
  Index firsts[Count];
  typename Plan::Place places[Count * Width] = {};

  /// The compiler drops the offsets that no operand uses.
  __device__ void locate() {
    Index left[Count * Width];
#pragma unroll
    for (int i = 0; i < Count * Width; ++i) left[i] = firsts[i / Width] + i % Width;
    const int rank = Rank <= max_fixed_rank ? Rank : plan.header.rank;
#pragma unroll
    for (int i = 0; i < Count * Width; ++i) plan.move(places[i], 0, left[i]);
#pragma unroll(Rank <= max_fixed_rank ? Rank : 1)
    for (int axis = 1; axis < rank; ++axis) {
#pragma unroll
      for (int i = 0; i < Count * Width; ++i) {
        divide(left[i], plan.axes[axis - 1].divisor);
        plan.move(places[i], axis, left[i]);
      }
    }
  }

  template <class Operand>
  __device__ void copy(Operand& operand, int vector) const {
    if constexpr (Operand::access == dense) {
      operand.copy_vector(plan, firsts[vector]);
    } else if constexpr (Operand::access == gathered) {
#pragma unroll
      for (int i = 0; i < Width; ++i) operand.copy_element(plan, places[vector * Width + i].of[Operand::position], i);
    } else if constexpr (Operand::access != scalar) {
      operand.copy_vector(plan, places[vector * Width].of[Operand::position]);
    }
  }

  template <class... Operands>
  __device__ void run(Vectors<Operands>... operands) {
    if constexpr (((Operands::access > dense) || ...)) locate();
#pragma unroll
    for (int vector = 0; vector < Count; ++vector)
      ((Operands::is_output ? void() : copy(operands.of[vector], vector)), ...);
#pragma unroll
    for (int vector = 0; vector < Count; ++vector) {
      compute<Width>(plan, operands.of[vector]...);
      ((Operands::is_output ? copy(operands.of[vector], vector) : void()), ...);
    }
  }
};

/// `Count` is the vectors for each thread. With `HasEdges`, the first block past them takes the elements that fill no
/// vector.
template <int Common, int Width, int IsWide, int Rank, int Count, int HasEdges, int... Codes>
__global__ void __launch_bounds__(max_threads)
    walk(const __grid_constant__ Plan<IndexOf<IsWide>, WalkHeader<IndexOf<IsWide>>, sizeof...(Codes), Rank> plan) {
  using Index = IndexOf<IsWide>;
  using Parameter = Plan<Index, WalkHeader<Index>, sizeof...(Codes), Rank>;
  const auto& [vectors, threads, head, count, rank, dtypes, parts, part_blocks] = plan.header;
  Index block = blockIdx.x;
  if constexpr (Rank > 1 && ((Operand<Codes, Common, 1>::access == gathered) || ...)) {
    const Index part = divide(block, parts);
    block += part * part_blocks;
  }
  const int block_vectors = threads * Count;
  const Index before = block * block_vectors;
  const Index own = before + threadIdx.x;
  if (own < vectors) [[likely]] {
    using Work = Visit<Count, Width, Rank, Parameter>;
    Work work{plan};
#pragma unroll
    for (int n = 0; n < Count; ++n) {
      // Past the end, a thread repeats its first vector, which it reads for all before it writes any.
      const Index vector = own + n * threads;
      work.firsts[n] = (HasEdges ? head : 0) + (vector < vectors ? vector : own) * Width;
    }
    work.run(typename Work::template Vectors<Operand<Codes, Common, Width>>{}...);
  } else if constexpr (HasEdges) {
    using Work = Visit<1, 1, Rank, Parameter>;
    const Index number = threadIdx.x + (threadIdx.x < head ? 0 : vectors * Width);
    if (before >= vectors && before < vectors + block_vectors && number < count)
      Work{plan, {number}}.run(typename Work::template Vectors<Operand<Codes, Common, 1>>{}...);
  }
}

}  // namespace kiln::ops::elementwise
