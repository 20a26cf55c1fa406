#pragma once

#include "ops/elementwise_reads.hpp"

// What both kinds of tile have in common on the host.

namespace kiln::ops::elementwise {

/// What every GPU has.
inline constexpr int max_shared_bytes = 64 * 1024;

/// The axes in the order of Tiling, for tiles that start along `first` and across the leader's fastest axis.
struct Sides {
  Sides(const Job& job, std::size_t leader, std::size_t first);

  [[nodiscard]] std::size_t first_along() const { return order[0]; }
  [[nodiscard]] std::size_t first_across() const { return order[along_axes]; }

  /// Adds further axes across, until the sides span so many elements or no axis is left.
  void widen(const Job& job, std::int64_t elements);

  std::int64_t inner;
  std::int64_t along = 1;
  std::int64_t across = 1;
  std::array<std::size_t, max_rank> order{};
  std::size_t along_axes = 0;
  std::size_t side_axes = 0;
  std::size_t count = 0;
};

/// Nothing unless an input disagrees with the outputs about the fast axis, and tiles would beat the walk.
[[nodiscard]] std::optional<Sides> sides_that_pay(const Job& job);

/// A tile's share of each side, in steps.
struct Extent {
  int along;
  int across;
  /// The steps before a tile along that it also reads.
  int halo = 0;
};

[[nodiscard]] inline int rounded_up(std::int64_t number, int unit) {
  return static_cast<int>(ceil_div(number, unit) * unit);
}

/// A side of a few tiles is cut evenly. A longer one keeps its tiles' aligned starts. `unit` is a power of two that
/// divides `most`, and the result.
[[nodiscard]] int fitted(std::int64_t size, int most, int unit);

/// What locate_tile() takes of shared memory.
[[nodiscard]] int table_bytes(const Job& job, const Extent& extent, bool is_wide);

/// Starts the header, and sets the number of blocks.
template <class Index>
void append_tiling(Launch& launch, const Job& job, const Sides& sides, const Extent& extent);

/// They follow the header.
template <class Index>
void append_axes(Launch& launch, const Job& job, const Sides& sides);

/// How plain tiles reach each operand.
struct TileOperands {
  TileOperands(const Job& job, const Sides& sides);

  std::array<int, detail::max_operands> accesses{};
  int planes = 0;
  /// Whether all have aligned ones.
  bool has_vectors;
};

// Each returns false, with the launch untouched, if its kernel does not suit the job.

[[nodiscard]] bool plan_tiles(const Job& job, Sides sides, const TileOperands& operands, Launch& launch);
[[nodiscard]] bool plan_skewed_tiles(const Job& job, const Sides& sides, Launch& launch);

}  // namespace kiln::ops::elementwise
