#pragma once

#include "sides.cuh"

// Visits the elements tile by tile. The transposed inputs are read across a tile into shared memory, and all else is
// read and written along it.

namespace kiln::ops::elementwise {

/// A thread's part when the block's lines lie along one side: a column of `Width` elements, in a few rows.
/// `IsLinear` if each side is a single axis, which spares looking up the rows.
template <int Width, bool IsLinear, class Plan>
struct Part {
  using Index = typename Plan::Index;
  using Place = typename Plan::Place;

  /// An idle thread has the first one's part, so that it can load without a branch.
  bool is_idle;
  /// Among the threads of its line.
  int column;
  /// Along its side, and within axis 0.
  int step;
  int inner;
  int first_row;
  int lines;
  int last_index;
  Place start;
  /// From one of its rows to the next.
  Place jump{};
  const Place* row_table;

  __device__ Part(const Plan& plan, const Lines& side, const Steps<Plan>& columns, int row_axis,
                  const Steps<Plan>& rows)
      : first_row(threadIdx.x * side.thread_reciprocal >> 16), lines(side.lines), row_table{rows.places} {
    column = threadIdx.x - first_row * side.threads;
    Index left = column * Width;
    inner = Width == 1 ? divide(left, plan.axes[0].divisor) : 0;
    step = left;
    is_idle = first_row >= min(lines, rows.count) || step >= columns.count;
    if (is_idle) first_row = step = 0;
    last_index = (rows.count - 1 - first_row) * side.line_reciprocal >> 16;
    start = columns.places[step];
    plan.move(start, 0, inner);
    if (IsLinear) {
      plan.move(start, row_axis, first_row);
      plan.move(jump, row_axis, lines);
    }
  }

  /// Past the tile's end, a thread repeats its last row, which it reads for all before it writes any.
  __device__ int row(int index) const { return first_row + min(index, last_index) * lines; }

  template <int Position>
  __device__ Index offset(int index) const {
    if (IsLinear) return start.of[Position] + row_table[0].of[Position] + min(index, last_index) * jump.of[Position];
    return start.of[Position] + row_table[row(index)].of[Position];
  }
};

/// A thread takes up to `Count` rows.
template <int Count, int Width, bool IsLinear, class Plan>
struct Tile {
  /// As they were loaded, since narrow elements would take a register each.
  template <class Operand>
  struct Rows {
    using Element = typename Operand::Element;
    static constexpr int bytes = Width * sizeof(Element);
    using Raw = If<Operand::access == repeated, Element,
                   If<(bytes < 4), Vector<Element, Width>, Vector<unsigned, (bytes + 3) / 4>>>;

    Raw of[Count];

    __device__ void load(const Plan& plan, const Part<Width, IsLinear, Plan>& part) {
#pragma unroll
      for (int index = 0; index < Count; ++index) {
        of[index] =
            *reinterpret_cast<const Raw*>(Operand::address(plan, part.template offset<Operand::position>(index)));
      }
    }

    __device__ void drop_first(int rows) {
#pragma unroll
      for (int index = rows; index < Count; ++index) of[index - rows] = of[index];
    }
  };

  const Plan& plan;
  char* planes;
  Part<Width, IsLinear, Plan> along;
  Part<Width, IsLinear, Plan> across;

  /// A plane's rows are ordered by their place within a vector first, so that neighbouring threads read neighbours.
  template <class Operand>
  __device__ typename Operand::Element* in_plane(int within_vector, int column, int step_across) const {
    const TileShape& shape = plan.header.shape;
    auto* plane =
        reinterpret_cast<typename Operand::Element*>(planes + (Operand::access - transposed) * shape.plane_bytes);
    return plane + static_cast<int>((within_vector * shape.along.threads + column) * shape.pitch + step_across);
  }

  template <class Operand>
  __device__ void load(Rows<Operand>& operand) const {
    if constexpr (Operand::is_read) operand.load(plan, Operand::access >= transposed ? across : along);
  }

  template <class Operand>
  __device__ void stage(const Rows<Operand>& operand) const {
    if constexpr (Operand::access >= transposed) {
#pragma unroll
      for (int index = 0; index < Count; ++index) {
        const unsigned step = across.row(index);
        const int column = Width == 1 ? step * plan.axes[0].divisor.size + across.inner : step / Width;
        *reinterpret_cast<typename Rows<Operand>::Raw*>(in_plane<Operand>(step % Width, column, across.step)) =
            operand.of[index];
      }
    }
  }

  template <class Operand>
  __device__ Operand unpack(const Rows<Operand>& loaded, int held, int index) const {
    Operand operand{};
    if constexpr (Operand::access >= transposed) {
#pragma unroll
      for (int i = 0; i < Width; ++i) operand.elements[i] = *in_plane<Operand>(i, along.column, along.row(index));
    } else if constexpr (Operand::is_read) {
      memcpy(&operand.elements, &loaded.of[held], sizeof loaded.of[held]);
    }
    return operand;
  }

  template <class Operand>
  __device__ void store(Operand& operand, int index) const {
    if constexpr (Operand::is_output) operand.copy_vector(plan, along.template offset<Operand::position>(index));
  }

  template <class... Operands>
  __device__ void finish_row(int index, Operands... operands) const {
    compute<Width>(plan, operands...);
    (store(operands, index), ...);
  }

  template <class... Operands>
  __device__ void run(Rows<Operands>... operands) const {
    (load(operands), ...);
    if (!across.is_idle) (stage(operands), ...);
    __syncthreads();
    if (along.is_idle) return;
    // Unrolled, it would take more registers, and be much slower to compile.
    constexpr int at_once = Count / 4;
#pragma unroll 1
    for (int first = 0; first <= along.last_index; first += at_once) {
#pragma unroll
      for (int held = 0; held < at_once; ++held) finish_row(first + held, unpack(operands, held, first + held)...);
      (operands.drop_first(at_once), ...);
    }
  }
};

/// Its template arguments are those of the walk, but for `IsLinear`. With wide indices, ptxas would spill in order to
/// fit more blocks, unless told that one is enough.
template <int Common, int Width, int IsWide, int Axes, int Count, int IsLinear, int... Codes>
__global__ void __launch_bounds__(max_threads, IsWide)
    tile(const __grid_constant__ Plan<IndexOf<IsWide>, TileHeader<IndexOf<IsWide>>, sizeof...(Codes), Axes> plan) {
  using Index = IndexOf<IsWide>;
  using Work = Tile<Count, Width, IsLinear, Plan<Index, TileHeader<Index>, sizeof...(Codes), Axes>>;
  const auto [along, across, first_step, planes] = locate_tile(plan, 0);
  const Work work{plan,
                  planes,
                  {plan, plan.header.shape.along, along, 2, across},
                  {plan, plan.header.shape.across, across, 1, along}};
  work.run(typename Work::template Rows<Operand<Codes, Common, Width>>{}...);
}

}  // namespace kiln::ops::elementwise
