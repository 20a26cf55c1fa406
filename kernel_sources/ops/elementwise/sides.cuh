#pragma once

#include "operand.cuh"

// Where a block's tile lies. A table in shared memory has the operands' offsets for each step of either side, so a side
// can span several axes at no cost in divisions.

namespace kiln::ops::elementwise {

template <class Plan>
struct Steps {
  /// An element's offsets are the sum of one place from each side.
  const typename Plan::Place* places;
  /// Up to the end of the tile or of the side.
  int count;
};

template <class Plan>
struct Site {
  Steps<Plan> along;
  Steps<Plan> across;
  /// The number of the first step along, which a halo can make negative.
  typename Plan::Index first_step;
  /// The shared memory after the table.
  char* planes;
};

/// `halo` is the steps before the tile along that the table also holds.
template <class Plan>
__device__ Site<Plan> locate_tile(const Plan& plan, typename Plan::Index halo) {
  using Index = typename Plan::Index;
  using Place = typename Plan::Place;
  extern __shared__ __align__(chunk_bytes) char memory[];
  Place* table = reinterpret_cast<Place*>(memory);
  const auto& [along, across, rank] = plan.header.tiling;
  Index rest = blockIdx.x;
  const Index first_along = divide(rest, along.tiles) * along.extent - halo;
  const Index first_across = divide(rest, across.tiles) * across.extent;
  const Index steps_along = along.extent + halo;
  const int entries = steps_along + across.extent;
#pragma unroll 1
  for (int entry = threadIdx.x; entry < entries; entry += max_threads) {
    const bool is_along = entry < steps_along;
    Index left = is_along ? max(first_along + entry, Index{0}) : first_across + entry - steps_along;
    Place place{};
    // The entries across also take the axes that follow theirs.
#pragma unroll 1
    for (int axis = is_along ? 1 : along.end_axis; axis < (is_along ? along.end_axis : rank); ++axis) {
      if (axis == across.end_axis) left = rest;
      plan.move(place, axis, divide(left, plan.axes[axis].divisor));
    }
    table[entry] = place;
  }
  __syncthreads();
  return {{table, static_cast<int>(min(steps_along, along.size - first_along))},
          {table + steps_along, static_cast<int>(min(across.extent, across.size - first_across))},
          first_along,
          memory + ((entries * int{sizeof(Place)} + chunk_bytes - 1) & -chunk_bytes)};
}

}  // namespace kiln::ops::elementwise
