#include <algorithm>
#include <cstdlib>

#include "ops/elementwise_plan.hpp"

namespace kiln::ops::elementwise {
namespace {

using detail::IterationSpace;

/// The length of run that memory serves well.
constexpr int good_run = 64;
constexpr std::size_t no_axis = max_rank;

/// The axis, of those that are not taken, along which the operand moves least.
std::size_t fastest_axis(const IterationSpace& space, std::size_t operand, unsigned taken) {
  std::size_t fastest = no_axis;
  for (std::size_t axis = 0; axis < space.rank; ++axis) {
    const std::int64_t step = std::abs(space.axes[axis].strides[operand]);
    if ((taken >> axis & 1) != 0 || step == 0) continue;
    if (fastest == no_axis || step < std::abs(space.axes[fastest].strides[operand])) fastest = axis;
  }
  return fastest;
}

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

/// The axes in the order of TileHeader, for tiles that start along `first` and across the leader's fastest axis.
struct Sides {
  Sides(const IterationSpace& space, std::size_t leader, std::size_t first)
      : inner{first == 1 ? space.axes[0].size : 1} {
    unsigned taken = (1U << first) - 1;
    const auto take = [&](std::size_t axis) {
      order[count++] = axis;
      taken |= 1U << axis;
      return space.axes[axis].size;
    };
    const std::size_t first_across = fastest_axis(space, leader, taken);
    for (std::size_t axis = first; axis < first_across && along * inner < good_run; ++axis) along *= take(axis);
    along_axes = count;
    for (std::size_t axis = first_across; axis != no_axis && across * inner < good_run;
         axis = fastest_axis(space, leader, taken)) {
      across *= take(axis);
    }
    side_axes = count;
    for (std::size_t axis = 0; axis < space.rank; ++axis) {
      if ((taken >> axis & 1) == 0) take(axis);
    }
  }

  std::int64_t inner;
  std::int64_t along = 1;
  std::int64_t across = 1;
  std::array<std::size_t, max_rank> order{};
  std::size_t along_axes = 0;
  std::size_t side_axes = 0;
  std::size_t count = 0;
};

std::optional<Sides> sides_that_pay(const Job& job, std::int64_t element_bytes) {
  // With more, a thread's rows would not fit in its registers.
  constexpr std::ptrdiff_t most_tensors = 8;
  const IterationSpace& space = job.space;
  if (space.rank < 2 || space.count < few_elements ||
      std::ranges::count(job.slots, true, &Slot::is_tensor) > most_tensors) {
    return std::nullopt;
  }
  std::size_t first = 0;
  std::optional<std::size_t> leader = dissenter(job, first);
  // An axis that all agree on is still no run if it is short.
  if (!leader && space.axes[0].size * element_bytes < good_run && space.axes[0].size <= short_run)
    leader = dissenter(job, ++first);
  if (!leader) return std::nullopt;
  const Sides sides{space, *leader, first};
  if (sides.along * sides.inner < short_run) return std::nullopt;
  // The walk reads such an input from L2 once for each step across, which beats so thin a tile.
  const std::int64_t run_across = sides.across * sides.inner;
  if (run_across < short_run && run_across * run_across * element_bytes < 80) return std::nullopt;
  return sides;
}

/// A tile's extents: as large as the block's threads cover in both directions.
struct Extent {
  Extent(const Sides& sides, int vector_width) : inner{static_cast<int>(sides.inner)}, width{vector_width} {
    // Vectors of bytes need more to fill a cache line, and those of 8-byte elements fewer.
    const int wanted = width == 16 ? 2 * good_run : width == 2 ? good_run / 2 : good_run;
    across = fitted(sides.across, std::max(wanted / inner, 1));
    along = fitted(sides.along, most_beside(across));
    across = fitted(sides.across, most_beside(along));
  }

  [[nodiscard]] int threads_for(int extent) const { return extent * inner / width; }

  [[nodiscard]] int most_beside(int other) const {
    const int as_rows = rows * (max_threads / threads_for(other));
    const int as_columns = max_threads / ((other + rows - 1) / rows) * width / inner;
    return std::min({as_rows, as_columns, max_threads}) & -width;
  }

  /// A side of a few tiles is cut evenly. A longer one keeps its tiles' aligned starts.
  [[nodiscard]] int fitted(std::int64_t size, int most) const {
    if (size > 4 * std::int64_t{most}) return most >= 32 ? most & -16 : most;
    const int tiles = (static_cast<int>(size) + most - 1) / most;
    return ((static_cast<int>(size) + tiles - 1) / tiles + width - 1) & -width;
  }

  int inner;
  int width;
  /// For each thread.
  int rows = width > 1 ? 4 : 16;
  int along;
  int across;
};

template <class Index>
void append_tiles(Launch& launch, const Job& job, const Sides& sides, const Extent& extent, int pitch,
                  int plane_bytes) {
  const auto side = [&](std::int64_t size, int steps, std::size_t end_axis) {
    const int threads = extent.threads_for(steps);
    const int lines = max_threads / threads;
    const std::int64_t tiles = ceil_div(size, steps);
    launch.blocks *= tiles;
    return Side<Index>{
        divisor_for<Index>(tiles), static_cast<Index>(size),        steps, threads, lines, (65535 + threads) / threads,
        (65535 + lines) / lines,   static_cast<Index>(end_axis + 1)};
  };
  launch.blocks = 1;
  launch.append(TileHeader<Index>{side(sides.along, extent.along, sides.along_axes),
                                  side(sides.across, extent.across, sides.side_axes),
                                  static_cast<Index>(sides.count + 1), pitch, plane_bytes});
  launch.append_axis<Index>(sides.inner > 1 ? job.space.axes.data() : nullptr);
  for (std::size_t index = 0; index < max_axes; ++index) {
    const IterationSpace::Axis* axis = index < sides.count ? &job.space.axes[sides.order[index]] : nullptr;
    if (axis != nullptr && index >= sides.side_axes) launch.blocks *= axis->size;
    launch.append_axis<Index>(axis);
  }
}

}  // namespace

bool plan_tiles(const Job& job, Launch& launch) {
  const IterationSpace& space = job.space;
  const int full_width = job.vector_width();
  const std::int64_t element_bytes = 16 / full_width;
  const std::optional<Sides> chosen = sides_that_pay(job, element_bytes);
  if (!chosen) return false;
  const Sides& sides = *chosen;
  const std::size_t first = sides.order[0];
  const std::size_t first_across = sides.order[sides.along_axes];
  std::array<int, detail::max_operands> accesses{};
  int planes = 0;
  bool has_vectors = sides.inner == 1;
  for (std::size_t operand = 0; operand < job.slots.size(); ++operand) {
    if (!job.slots[operand].is_tensor) continue;
    const std::int64_t step_across = std::abs(space.axes[first_across].strides[operand]);
    const std::int64_t step_along = std::abs(space.axes[first].strides[operand]);
    const bool is_transposed =
        operand >= job.output_count && planes < max_planes && step_across != 0 && step_across < step_along;
    accesses[operand] = is_transposed ? transposed + planes++ : step_along == 0 && first == 0 ? repeated : rows;
    has_vectors &=
        accesses[operand] == repeated || job.has_vectors(operand, is_transposed ? first_across : first, full_width);
  }

  const Extent extent{sides, has_vectors ? full_width : 1};
  // An odd number of vectors, against bank conflicts.
  const int pitch = extent.across | extent.width;
  const auto plane_bytes = static_cast<int>(ceil_div(extent.along * sides.inner * pitch * element_bytes, 16) * 16);
  const bool is_wide = job.is_wide();
  const int table_bytes = (extent.along + extent.across) * static_cast<int>(job.slots.size()) * (is_wide ? 8 : 4);
  // What every GPU has.
  if (planes * plane_bytes + table_bytes > 64 * 1024) return false;
  launch.is_tile = true;
  launch.shared_bytes = planes * plane_bytes + table_bytes;
  launch.set_form(job, {.width = extent.width,
                        .is_wide = is_wide,
                        .axes = max_axes + 1,
                        .count = extent.rows,
                        .flag = sides.side_axes == 2});
  for (std::size_t operand = 0; operand < job.slots.size(); ++operand)
    launch.set_access(job, operand, accesses[operand]);
  (is_wide ? append_tiles<std::int64_t> : append_tiles<std::int32_t>)(launch, job, sides, extent, pitch, plane_bytes);
  return true;
}

}  // namespace kiln::ops::elementwise
