#pragma once

#include "sides.cuh"

// Tiles that move whole vectors where the sizes or addresses do not suit them. Each row of a tile is shifted back to
// where a sector of the outputs starts, so the tile's edges are ragged, and the transposed inputs need a halo. Those
// are fetched in aligned chunks around their runs, and picked from shared memory element by element.
//
// A column counts the elements along, from the start of the halo. `in_row` counts them from the start of their row.

namespace kiln::ops::elementwise {

#if __CUDA_ARCH__ >= 800 && !defined(KILN_PORTABLE)

/// Copies to shared memory, and reads no more than `wanted` of the bytes.
template <int Bytes>
__device__ void fetch(char* to, const void* from, int wanted, bool keeps_in_l1) {
  const unsigned address = __cvta_generic_to_shared(to);
  const int bytes = min(wanted, Bytes);
  if (Bytes == chunk_bytes && !keeps_in_l1) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" : : "r"(address), "l"(from), "r"(bytes));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" : : "r"(address), "l"(from), "r"(bytes), "n"(Bytes));
  }
}

__device__ inline void await_fetches() { asm volatile("cp.async.wait_all;" : : : "memory"); }

#else

template <int Bytes>
__device__ void fetch(char* to, const void* from, int wanted, bool /*keeps_in_l1*/) {
  if (wanted >= Bytes) return store_vector(to, load_vector<Bytes>(static_cast<const char*>(from)));
#pragma unroll 1
  for (int byte = 0; byte < wanted; ++byte) to[byte] = static_cast<const char*>(from)[byte];
}

__device__ inline void await_fetches() {}

#endif

/// Where a transposed input's plane has the first row of some columns.
template <class Operand>
struct Tops {
  int of[Operand::width];
};

template <int Width, bool HasInner, class Plan>
struct SkewedTile {
  using Index = typename Plan::Index;

  const Plan& plan;
  Site<Plan> site;
  /// The first output's address, in elements.
  unsigned origin;
  int inner = HasInner ? plan.axes[0].divisor.size : 1;
  int halo = plan.header.shape.halo * inner;
  int row_length = plan.header.tiling.along.extent * inner;
  // The columns that exist.
  int begin = site.first_step < 0 ? halo : 0;
  int end = site.along.count * inner;

  __device__ int first_column(int row) const {
    return halo - ((origin + site.across.places[row].of[0]) & plan.header.shape.skew_mask);
  }
  __device__ bool is_whole(int column) const { return column >= begin && column + Width <= end; }

  template <class Operand>
  __device__ Index offset(int row, int column) const {
    return site.across.places[row].of[Operand::position] + site.first_step * inner + column;
  }

  /// A transposed input's plane starts with the top of each step.
  template <class Operand, class T = typename Operand::Element>
  __device__ T* plane() const {
    return reinterpret_cast<T*>(site.planes + plan.header.plane_starts[Operand::position]);
  }

  /// A few neighbouring threads share a row, and a warp has neighbouring rows, which spreads it over the banks.
  template <class Visit>
  __device__ void for_own_vectors(const Visit& visit) const {
    const auto& shape = plan.header.shape;
    Index line = threadIdx.x;
    const int lane = divide(line, shape.lanes);
    if (line >= shape.lines) return;
#pragma unroll 1
    for (; line < shape.all_lines; line += shape.lines) {
      Index strip = line;
      const int row = divide(strip, shape.tile_rows);
      const int in_row = (strip * shape.lanes.size + lane) * Width;
      if (row < site.across.count) visit(row, in_row, first_column(row) + in_row);
    }
  }

  template <class Operand>
  __device__ void fetch_runs() const {
    if constexpr (Operand::access == transposed) {
      constexpr int size = sizeof(typename Operand::Element);
      const auto& shape = plan.header.shape;
      Index line = threadIdx.x;
      const int byte = divide(line, shape.chunks) * chunk_bytes;
      if (line >= shape.chunk_lines) return;
      auto first = reinterpret_cast<unsigned long long>(
          Operand::address(plan, site.across.places[0].of[Operand::position]) + byte / size);
      // Or else the compiler redoes this sum for each step.
      asm("" : "+l"(first));
      const int rest_of_run = site.across.count * inner * size - byte;
#pragma unroll 1
      for (int step = line + (begin > 0 ? shape.halo : 0); step < site.along.count; step += shape.chunk_lines) {
        const auto address = first + static_cast<long long>(site.along.places[step].of[Operand::position]) * size;
        const int lead = address % chunk_bytes;
        const int to = shape.tops_bytes + run_start(step, shape.pitch, Width, HasInner) + byte;
        if (rest_of_run + lead > 0) {
          fetch<chunk_bytes>(plane<Operand, char>() + to, reinterpret_cast<const void*>(address & -chunk_bytes),
                             rest_of_run + lead, shape.keeps_in_l1);
        }
        if (byte == 0) plane<Operand, unsigned short>()[step] = to + lead;
      }
    }
  }

  template <class Operand>
  __device__ void fetch_vector(int row, int in_row, int column) const {
    if constexpr (Operand::is_read && Operand::access == rows) {
      constexpr int size = sizeof(typename Operand::Element);
      fetch<Width * size>(reinterpret_cast<char*>(plane<Operand>() + row * row_length + in_row),
                          Operand::address(plan, offset<Operand>(row, column)), (end - column) * size, false);
    }
  }

  template <class Operand>
  __device__ void aim(Tops<Operand>& tops, int column) const {
    if constexpr (Operand::access == transposed) {
#pragma unroll
      for (int i = 0; i < Operand::width; ++i) {
        Index step = column + i;
        const int within = HasInner ? divide(step, plan.axes[0].divisor) : 0;
        tops.of[i] = plane<Operand, unsigned short>()[step] + within * sizeof(typename Operand::Element);
      }
    }
  }

  template <class Operand>
  __device__ Operand load(const Tops<Operand>& tops, int row, int in_row) const {
    Operand operand;
    if constexpr (Operand::access == transposed) {
      const char* level = reinterpret_cast<const char*>(plane<Operand>() + row * inner);
#pragma unroll
      for (int i = 0; i < Operand::width; ++i)
        operand.elements[i] = *reinterpret_cast<const typename Operand::Element*>(level + tops.of[i]);
    } else if constexpr (Operand::is_read) {
      operand.elements = load_vector<Operand::width>(plane<Operand>() + row * row_length + in_row);
    }
    return operand;
  }

  template <int Count, class... Operands>
  __device__ void finish(int row, int column, Operands... operands) const {
    compute<Count>(plan, operands...);
    ((Operands::is_output ? operands.copy_vector(plan, offset<Operands>(row, column)) : void()), ...);
  }

  template <class... Operands>
  __device__ void run_vectors(Tops<Operands>... tops) const {
    (fetch_runs<Operands>(), ...);
    for_own_vectors([&](int row, int in_row, int column) {
      if (column + Width > begin && column < end) (fetch_vector<Operands>(row, in_row, column), ...);
    });
    await_fetches();
    __syncthreads();
    // A thread's rows are mostly shifted alike.
    int aimed_at = -1;
    for_own_vectors([&](int row, int in_row, int column) {
      if (!is_whole(column)) return;
      if (column != aimed_at) (aim(tops, aimed_at = column), ...);
      finish<Width>(row, column, load(tops, row, in_row)...);
    });
  }

  /// The elements at either end of the side that fill no vector. The side is too long for one to be near both.
  template <class... Operands>
  __device__ void run_ends(Tops<Operands>... tops) const {
    const bool has_head = begin > 0;
    const bool has_tail = end < halo + row_length;
    const int has_both = has_head && has_tail;
    const int lane = threadIdx.x & ((Width << has_both) - 1);
    const int column = has_head && lane < Width ? begin + lane : end - 1 - lane % Width;
    if (!(has_head || has_tail) || column < begin) return;
    (aim(tops, column), ...);
#pragma unroll 1
    for (int row = threadIdx.x / Width >> has_both; row < site.across.count; row += max_threads / Width >> has_both) {
      const int in_row = column - first_column(row);
      if (in_row >= 0 && in_row < row_length && !is_whole(column - in_row % Width))
        finish<1>(row, column, load(tops, row, in_row)...);
    }
  }
};

/// Its template arguments are those of `tile`, but `Count` is unused, and `HasInner` says that axis 0 has more than one
/// element.
template <int Common, int Width, int IsWide, int Axes, int Count, int HasInner, int... Codes>
__global__ void __launch_bounds__(max_threads, IsWide)
    skewed(const __grid_constant__
               Plan<IndexOf<IsWide>, SkewedHeader<IndexOf<IsWide>, sizeof...(Codes)>, sizeof...(Codes), Axes>
                   plan) {
  using Index = IndexOf<IsWide>;
  using Parameter = Plan<Index, SkewedHeader<Index, sizeof...(Codes)>, sizeof...(Codes), Axes>;
  constexpr int first_bytes =
      ((Operand<Codes, Common, 1>::position == 0 ? sizeof(typename Operand<Codes, Common, 1>::Element) : 0) + ...);
  const SkewedTile<Width, HasInner, Parameter> tile{plan, locate_tile(plan, plan.header.shape.halo),
                                                    static_cast<unsigned>(plan.words[0]) / first_bytes};
  tile.run_vectors(Tops<Operand<Codes, Common, Width>>{}...);
  tile.run_ends(Tops<Operand<Codes, Common, 1>>{}...);
}

}  // namespace kiln::ops::elementwise
