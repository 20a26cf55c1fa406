#include "ops/elementwise_sides.hpp"

#include <algorithm>
#include <cstdlib>

namespace kiln::ops::elementwise {
namespace {

using detail::IterationSpace;

constexpr int good_run_bytes = good_run * sizeof(float);
/// A square as wide as the run across must have this much, or the walk wins: it reads such an input from L2 once for
/// each step across.
constexpr int least_square_bytes = 80;
/// A multiple of any vector's elements.
constexpr int aligned_steps = chunk_bytes;

/// Whether the operand would rather move along a later axis than this one.
bool disagrees(const IterationSpace& space, std::size_t operand, std::size_t axis) {
  return space.axes[axis].strides[operand] != 0 && fastest_axis(space, operand, (1U << axis) - 1) != axis;
}

/// The widest input that does.
std::optional<std::size_t> dissenter(const Job& job, std::size_t axis) {
  std::optional<std::size_t> found;
  for (std::size_t operand = job.output_count; operand < job.slots.size(); ++operand) {
    if (disagrees(job.space, operand, axis) && (!found || job.slots[operand].log2_bytes > job.slots[*found].log2_bytes))
      found = operand;
  }
  return found;
}

}  // namespace

Sides::Sides(const Job& job, std::size_t leader, std::size_t first) : inner{first == 1 ? job.space.axes[0].size : 1} {
  const IterationSpace& space = job.space;
  unsigned taken = (1U << first) - 1;
  const auto take = [&](std::size_t axis) {
    order[count++] = axis;
    taken |= 1U << axis;
    return space.axes[axis].size;
  };
  // Narrow elements want longer runs, but not at the price of a gap.
  const auto wants = [&](std::size_t operand, std::int64_t steps, std::size_t axis) {
    const std::int64_t run = steps * inner;
    return run < good_run || (run * job.element_bytes() < good_run_bytes && space.axes[axis].strides[operand] == run);
  };
  const std::size_t fastest = fastest_axis(space, leader, taken);
  for (std::size_t axis = first; axis < fastest && wants(0, along, axis); ++axis) along *= take(axis);
  along_axes = count;
  for (std::size_t axis = fastest; axis != no_axis && wants(leader, across, axis);
       axis = fastest_axis(space, leader, taken)) {
    across *= take(axis);
  }
  side_axes = count;
  for (std::size_t axis = 0; axis < space.rank; ++axis) {
    if ((taken >> axis & 1) == 0) take(axis);
  }
}

void Sides::widen(const Job& job, std::int64_t elements) {
  while (side_axes < count && inner * along * across < elements) across *= job.space.axes[order[side_axes++]].size;
}

std::optional<Sides> sides_that_pay(const Job& job) {
  // With more, a thread's rows would not fit in its registers.
  constexpr std::ptrdiff_t most_tensors = 8;
  const IterationSpace& space = job.space;
  if (space.rank < 2 || std::ranges::count(job.slots, true, &Slot::is_tensor) > most_tensors) {
    return std::nullopt;
  }
  const std::int64_t element_bytes = job.element_bytes();
  std::size_t first = 0;
  std::optional<std::size_t> leader = dissenter(job, first);
  // An axis that all agree on is still no run if it is short.
  if (!leader && space.axes[0].size * element_bytes < std::int64_t{2} * sector_bytes && space.axes[0].size <= short_run)
    leader = dissenter(job, ++first);
  if (!leader || !walk_is_slower(job, first)) return std::nullopt;
  const Sides sides{job, *leader, first};
  if (sides.along * sides.inner < short_run) return std::nullopt;
  const std::int64_t run_across = sides.across * sides.inner;
  if (run_across < short_run && run_across * run_across * element_bytes < least_square_bytes) return std::nullopt;
  return sides;
}

int fitted(std::int64_t size, int most, int unit) {
  if (size > 4 * std::int64_t{most}) return most >= 2 * aligned_steps ? most & -aligned_steps : most;
  return rounded_up(ceil_div(size, ceil_div(size, most)), unit);
}

int table_bytes(const Job& job, const Extent& extent, bool is_wide) {
  return rounded_up((extent.halo + extent.along + extent.across) * std::ssize(job.slots) * (is_wide ? 8 : 4),
                    chunk_bytes);
}

template <class Index>
void append_tiling(Launch& launch, const Job& job, const Sides& sides, const Extent& extent) {
  launch.blocks = 1;
  for (std::size_t index = sides.side_axes; index < sides.count; ++index)
    launch.blocks *= job.space.axes[sides.order[index]].size;
  const auto side = [&](std::int64_t size, int steps, int halo, std::size_t end_axis) {
    const std::int64_t tiles = ceil_div(size + halo, steps);
    launch.blocks *= tiles;
    return Side<Index>{divisor_for<Index>(tiles), static_cast<Index>(size), steps, static_cast<Index>(end_axis + 1)};
  };
  launch.append(Tiling<Index>{side(sides.along, extent.along, extent.halo, sides.along_axes),
                              side(sides.across, extent.across, 0, sides.side_axes),
                              static_cast<Index>(sides.count + 1)});
}
template void append_tiling<std::int32_t>(Launch&, const Job&, const Sides&, const Extent&);
template void append_tiling<std::int64_t>(Launch&, const Job&, const Sides&, const Extent&);

template <class Index>
void append_axes(Launch& launch, const Job& job, const Sides& sides) {
  launch.append_axis<Index>(sides.inner > 1 ? job.space.axes.data() : nullptr);
  for (std::size_t index = 0; index < max_axes; ++index)
    launch.append_axis<Index>(index < sides.count ? &job.space.axes[sides.order[index]] : nullptr);
}
template void append_axes<std::int32_t>(Launch&, const Job&, const Sides&);
template void append_axes<std::int64_t>(Launch&, const Job&, const Sides&);

}  // namespace kiln::ops::elementwise
