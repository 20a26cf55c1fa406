#include "ops/elementwise_reads.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace kiln::ops::elementwise {
namespace {

using detail::IterationSpace;

/// Memory serves sectors in pairs.
constexpr std::int64_t fetch_bytes = 2 * sector_bytes;
/// What L1 surely keeps of an input beside the streams of the others.
constexpr std::int64_t kept_bytes = 64 * 1024;
/// A block spans several rows up to this long, and so uses more of a sector than one element.
constexpr std::int64_t longest_shared_row = 512;
constexpr std::int64_t least_rereadings = 32;

// Reads::delay, where each thread of a warp reads a cache line of its own.
constexpr int delay_from_l2 = 40;
constexpr int delay_in_l1 = 12;
/// Elements that are whole lines apart lie on one bank.
constexpr int delay_on_one_bank = 20;
/// What is left where reads take whole sectors anyway.
constexpr int least_delay = 2;

/// What the barriers and the tables of tiles add to a launch, in bytes that memory could have moved.
constexpr std::int64_t tile_start_bytes = 3 << 20;
/// With fewer, most multiprocessors would get no tile.
constexpr std::int64_t least_tiled_elements = 1 << 17;

}  // namespace

std::size_t fastest_axis(const IterationSpace& space, std::size_t operand, unsigned taken) {
  std::size_t fastest = no_axis;
  for (std::size_t axis = 0; axis < space.rank; ++axis) {
    const std::int64_t step = std::abs(space.axes[axis].strides[operand]);
    if ((taken >> axis & 1) != 0 || step == 0) continue;
    if (fastest == no_axis || step < std::abs(space.axes[fastest].strides[operand])) fastest = axis;
  }
  return fastest;
}

Reads::Reads(const Job& job, std::size_t operand) {
  const auto axes = std::span{job.space.axes}.first(job.space.rank);
  // Any longer step is as bad, and could overflow.
  const auto bytes_along = [&](std::size_t axis) {
    return std::min(std::abs(axes[axis].strides[operand]), std::int64_t{1} << 40) << job.slots[operand].log2_bytes;
  };
  spacing = bytes_along(0);
  const std::size_t fastest = fastest_axis(job.space, operand, 0);
  if (fastest == no_axis) return;
  std::int64_t elements = 1;
  for (const auto& axis : axes) elements *= axis.strides[operand] != 0 ? axis.size : 1;
  elements = std::min(elements, std::int64_t{1} << 50);
  const std::int64_t least_spacing = bytes_along(fastest);
  fetched = elements * std::min(least_spacing, fetch_bytes);
  crosses = spacing != 0 && fastest != 0;
  if (!crosses) return;
  const bool has_short_rows = axes[0].size <= longest_shared_row;
  const bool repeats_rows = has_short_rows && axes[1].strides[operand] == 0 && axes[1].size >= least_rereadings;
  const bool is_on_one_bank = spacing % line_bytes == 0;
  const bool stays_in_l1 = repeats_rows || elements * std::min<std::int64_t>(least_spacing, sector_bytes) <= kept_bytes;
  // Tiles gain nothing on an input with a sector for each element. They move bytes faster than even L1 gathers them.
  is_reread = stays_in_l1 && (!is_on_one_bank || least_spacing >= sector_bytes) && job.element_bytes() > 1;
  if (is_reread) return;
  const bool shares_sectors = stays_in_l1 || (has_short_rows && fastest == 1);
  delay = !shares_sectors ? delay_from_l2 : is_on_one_bank ? delay_on_one_bank : delay_in_l1;
}

bool gathers_cheaply(const Job& job, std::size_t operand) {
  constexpr int few_lines = 20;
  const auto& [length, strides] = job.space.axes[0];
  const std::int64_t row_bytes = length * std::abs(strides[operand]) << job.slots[operand].log2_bytes;
  return length <= good_run &&
         std::min(length / std::gcd(length, job.vector_width()), row_bytes / line_bytes) <= few_lines;
}

bool walk_is_slower(const Job& job, std::size_t first) {
  const IterationSpace& space = job.space;
  if (space.count < least_tiled_elements) return false;
  std::int64_t saved = 0;
  if (first == 1) {
    saved = space.axes[0].size * job.element_bytes() < sector_bytes ? delay_in_l1 : least_delay;
  } else {
    std::int64_t gaps = 0;
    for (std::size_t operand = job.output_count; operand < job.slots.size(); ++operand) {
      const Reads reads{job, operand};
      saved += reads.delay;
      if (!reads.crosses && std::abs(space.axes[0].strides[operand]) > 1) gaps += reads.spacing;
    }
    // A walk's delays pass while it waits for a sparse input.
    saved -= gaps < sector_bytes / 2 ? gaps : std::min<std::int64_t>(2 * gaps, delay_from_l2 - least_delay);
  }
  return saved * std::min(space.count, tile_start_bytes) >= tile_start_bytes;
}

}  // namespace kiln::ops::elementwise
