#pragma once

#include "common.cuh"

// A warp's dot products of a few rows with each item of x, over some of gated_gemv's columns. There are two kinds
// with the same members.

namespace kiln::ops::gemv {

template <class T, int Width, int Group>
struct Patch {
  const T* weight;
  const T* x;
  const GatedPlan& plan;
  /// Open rows. A warp takes the first few.
  const int* rows;
  int row_count;
  int columns;
  /// The lane's first column.
  int own;

  __device__ const T* row(int index) const {
    return in_row<Width>(weight + own, rows[min(index, row_count - 1)], plan.pitch);
  }

  __device__ Packet<T, Width> weights(const T* row, int index, int ahead) const {
    Packet<T, Width> packet;
    if ((index == 0 || index < row_count) && own + ahead < columns) packet = Packet<T, Width>::load_once(row + ahead);
    return packet;
  }

  __device__ Packet<T, Width> factors(int item, int ahead) const {
    const long long stride = Width > 1 ? 1 : plan.x_stride;
    const T* address = item_of<Group>(x + own * stride, plan.x, item) + ahead * stride;
    Packet<T, Width> packet;
    if (own + ahead < columns) packet = Packet<T, Width>::load(address);
    return packet;
  }
};

template <class T, int Width, int Group, int Columns>
struct LaneDots {
  static constexpr int loads = Width == 1 ? (Group == 1 ? 12 : 8) : 4;
  static constexpr int packets_in_row = (Columns + warp_size * Width - 1) / (warp_size * Width);
  static constexpr bool is_short = Group == 1 && Columns != 0 && packets_in_row < loads;
  // A group shares each packet of x between rows, and short rows leave loads for more of them.
  static constexpr int rows = Group == max_group ? 4 : Group > 1 ? 2 : !is_short ? 1 : packets_in_row == 1 ? 4 : 2;
  static constexpr int depth = is_short ? packets_in_row : loads / rows;
  static constexpr int step_columns = depth * warp_size * Width;

  float sums[rows * Group] = {};

  __device__ static int lane_column() { return lane_index() * Width; }

  __device__ void add(const Patch<T, Width, Group>& patch) {
    Packet<T, Width> weights[rows][depth];
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const T* start = patch.row(row);
#pragma unroll
      for (int n = 0; n < depth; ++n) weights[row][n] = patch.weights(start, row, n * warp_size * Width);
    }
#pragma unroll
    for (int n = 0; n < depth; ++n) {
#pragma unroll
      for (int item = 0; item < Group; ++item) {
        const auto factors = patch.factors(item, n * warp_size * Width);
#pragma unroll
        for (int i = 0; i < rows * Width; ++i) {
          float& sum = sums[i / Width * Group + item];
          sum = fmaf(factors[i % Width], weights[i / Width][n][i % Width], sum);
        }
      }
    }
  }

  /// Calls keep(row, item, sum) once for each.
  template <class Keep>
  __device__ void finish(const Keep& keep) {
    fold_lanes<rows * Group, 1>(sums);
    constexpr int copies = warp_size / (rows * Group);
    const unsigned index = lane_index() / copies;
    if (lane_index() % copies == 0) keep(index / Group, index % Group, sums[0]);
  }
};

/// On tensor cores, four lanes read each row, and four each item. The order of a sum's terms is free, so both take
/// their packets as they are.
template <class T, int Width, int Group>
struct MatrixDots {
  static constexpr int quad = 4;
  static constexpr int rows = warp_size / quad;
  static constexpr int depth = 8;
  static constexpr int step_columns = depth * quad * Width;

  float sums[4] = {};

  __device__ static int lane_column() { return lane_index() % quad * Width; }

  __device__ void add(const Patch<T, Width, Group>& patch) {
    const int index = lane_index() / quad;
    const T* start = patch.row(index);
    Packet<T, Width> weights[depth];
#pragma unroll
    for (int n = 0; n < depth; ++n) weights[n] = patch.weights(start, index, n * quad * Width);
#pragma unroll
    for (int n = 0; n < depth; ++n) {
      const auto factors = patch.factors(index % Group, n * quad * Width);
#pragma unroll
      for (int word = 0; word < 4; ++word) multiply_matrices<T>(sums, weights[n].words[word], 0, factors.words[word]);
    }
  }

  template <class Keep>
  __device__ void finish(const Keep& keep) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int item = lane_index() % quad * 2 + i;
      if (item < Group) keep(lane_index() / quad, item, sums[i]);
    }
  }
};

/// Plain arithmetic keeps up with memory for all but a full group.
template <class T, int Width, int Group, int Columns, bool = (Group == max_group && suits_tensor_cores<T, Width>)>
struct RowDots : LaneDots<T, Width, Group, Columns> {};
template <class T, int Width, int Group, int Columns>
struct RowDots<T, Width, Group, Columns, true> : MatrixDots<T, Width, Group> {};

}  // namespace kiln::ops::gemv
