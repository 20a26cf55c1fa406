#pragma once

#include "ops/elementwise_plan.hpp"

// How the caches serve a walk's reads, which decides whether tiles pay and how finely a walk is cut.

namespace kiln::ops::elementwise {

inline constexpr std::size_t no_axis = max_rank;

/// The axis along which the operand moves least, of those with no bit in `taken`; no_axis if it moves along none.
[[nodiscard]] std::size_t fastest_axis(const detail::IterationSpace& space, std::size_t operand, unsigned taken);

/// An input, as a walk reads it.
struct Reads {
  Reads(const Job& job, std::size_t operand);

  /// In bytes, from one element of an output's row to the next.
  std::int64_t spacing;
  /// The bytes that come from memory, with the gaps between elements.
  std::int64_t fetched = 0;
  /// Whether it lies across the outputs' rows.
  bool crosses = false;
  /// Whether it does, but is broadcast so that it stays in L1.
  bool is_reread = false;
  /// The time that each element loses by crossing, in bytes that memory could have moved.
  int delay = 0;
};

/// Whether a warp that gathers vectors of the operand touches so few cache lines that no other way costs less.
[[nodiscard]] bool gathers_cheaply(const Job& job, std::size_t operand);

/// Whether the inputs that cross cost a walk more than tiles would. Rows start at the axis `first`, which is 0 or 1.
[[nodiscard]] bool walk_is_slower(const Job& job, std::size_t first);

}  // namespace kiln::ops::elementwise
