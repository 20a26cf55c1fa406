#pragma once

// What the host and the elementwise kernels agree on. Both compilers read this file.
//
// A kernel's parameter is a word for each operand (an address, or a scalar's bits), a header, and the axes. An axis is
// a Divisor and each operand's stride. Recordings hold the kernels' template arguments, so a kernel gets a new name
// whenever their meaning changes.

namespace kiln::ops::elementwise {

inline constexpr int max_axes = 8;
inline constexpr int max_threads = 256;

/// How a kernel reaches an operand's elements.
enum Access : unsigned char {
  /// It is no tensor.
  scalar,
  /// As vectors, at the element's own number.
  dense,
  /// As vectors, at an offset that is worked out for each.
  rows,
  /// One element stands for a whole vector.
  repeated,
  /// One by one.
  gathered,
  /// Through shared memory. The next two numbers are the same, with planes of their own there.
  transposed,
};
inline constexpr int max_planes = 3;

// An operand's template argument is the sum of its DType and of these times its Access, whether it is an output, and
// its position. A DType of 0 is looked up at run time.
inline constexpr int access_unit = 16;
inline constexpr int output_unit = 128;
inline constexpr int position_unit = 256;

/// n / size is (the high half of n * multiplier, + n) >> shift, for any n below half of the type's range.
template <class Index>
struct Divisor {
  Index size;
  Index multiplier;
  Index shift;
};

/// The walk has exactly its axes compiled in up to here, and otherwise reads their number.
inline constexpr int max_fixed_rank = 3;

template <class Index>
struct WalkHeader {
  Index vectors;
  /// The elements before the first vector.
  Index head;
  Index count;
  Index rank;
  /// Four bits for each operand whose DType is looked up: 0 for a scalar.
  Index dtypes;
  /// Blocks take turns between these equal parts of the elements, of so many blocks each. An input that lies across a
  /// short outer axis is then fetched once, since the parts want the same sectors at the same time.
  Divisor<Index> parts;
  Index part_blocks;
};

/// One side of a tile: a run of the elements of some axes, numbered together.
template <class Index>
struct Side {
  Divisor<Index> tiles;
  Index size;
  /// A tile's share of the size.
  Index extent;
  /// The threads that lie along it, and how many such lines of them a block has.
  Index threads;
  Index lines;
  /// 2^16 over each of those, rounded up.
  Index thread_reciprocal;
  Index line_reciprocal;
  /// Past its last axis.
  Index end_axis;
};

/// Axis 0 is short, and is the fastest of all operands, so it runs within both sides. Then come the axes along which
/// the outputs lie, those along which the transposed operands lie, and the rest.
template <class Index>
struct TileHeader {
  Side<Index> along;
  Side<Index> across;
  Index rank;
  /// Of a plane in shared memory, in elements.
  Index pitch;
  Index plane_bytes;
};

}  // namespace kiln::ops::elementwise
