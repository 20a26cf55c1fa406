#include <algorithm>
#include <bit>

#include "ops/elementwise_sides.hpp"

namespace kiln::ops::elementwise {
namespace {

/// Shared memory has this many places for a chunk, side by side.
constexpr int lanes_in_row = 8;
/// What a tile has of each of two inputs. More inputs share as much.
constexpr int tile_vectors = 1024;
constexpr int most_steps_along = 512;
/// A run of fewer chunks shares most of its sectors with others.
constexpr int long_run_chunks = 5;
/// With fewer, tiles this large would leave multiprocessors idle.
constexpr std::int64_t least_elements = 1 << 21;

using Accesses = std::array<Access, detail::max_operands>;

/// Whether the operand's elements follow each other over the inner axis and these of the sides' axes.
bool has_runs(const Job& job, const Sides& sides, std::size_t operand, std::size_t begin, std::size_t end) {
  std::int64_t run = sides.inner;
  if (run > 1 && job.space.axes[0].strides[operand] != 1) return false;
  for (std::size_t index = begin; index < end; ++index) {
    const auto& axis = job.space.axes[sides.order[index]];
    if (axis.strides[operand] != run) return false;
    run *= axis.size;
  }
  return true;
}

/// Whether its vectors start at the same elements as those of the first output.
bool is_in_phase(const Job& job, std::size_t operand, int width) {
  std::int64_t apart = job.slots[operand].first_element() - job.slots[0].first_element();
  for (const auto& axis : std::span{job.space.axes}.first(job.space.rank))
    apart |= axis.strides[operand] - axis.strides[0];
  return (apart & (width - 1)) == 0;
}

std::optional<Accesses> accesses_for(const Job& job, const Sides& sides, int width) {
  Accesses accesses{};
  for (std::size_t operand = 0; operand < job.slots.size(); ++operand) {
    if (!job.slots[operand].is_tensor) continue;
    if (has_runs(job, sides, operand, 0, sides.along_axes) && is_in_phase(job, operand, width)) {
      accesses[operand] = rows;
    } else if (operand >= job.output_count && has_runs(job, sides, operand, sides.along_axes, sides.side_axes)) {
      accesses[operand] = transposed;
    } else {
      return std::nullopt;
    }
  }
  return accesses;
}

/// The bits that can be set in the number of a row's first element within its sector of the first output.
int skew_mask_for(const Job& job, const Sides& sides, int sector) {
  std::int64_t skews = job.slots[0].first_element() | sector;
  for (std::size_t index = sides.along_axes; index < sides.count; ++index)
    skews |= job.space.axes[sides.order[index]].strides[0];
  return sector - static_cast<int>(skews & -skews);
}

/// A tile, and the shared memory for it.
struct Shape {
  Shape(const Job& job, const Sides& sides, const Accesses& accesses, int width) {
    const int inner = static_cast<int>(sides.inner);
    const int sector = 2 * width;
    skew_mask = skew_mask_for(job, sides, sector);
    extent.halo = static_cast<int>(ceil_div(skew_mask, inner));

    const auto inputs = std::span{job.slots}.subspan(job.output_count);
    const auto planes =
        static_cast<int>(std::max<std::ptrdiff_t>(std::ranges::count(inputs, true, &Slot::is_tensor), 2));
    const int area = 2 * tile_vectors / planes * width / inner;
    const int least_along = std::max(lanes_in_row * width / inner, sector);
    extent.across = fitted(sides.across, std::max(area / least_along, 1), 1);
    const int strip = inner == 1 ? lanes_in_row * width : sector;
    extent.along = fitted(sides.along + extent.halo,
                          std::max(std::min(area / extent.across, most_steps_along) & -strip, strip), sector);
    vectors = extent.along * inner / width;
    while (vectors % lanes != 0) lanes -= 2;
    if (lanes < 6 && vectors < 2 * lanes_in_row) lanes = vectors;

    const int element_bytes = chunk_bytes / width;
    const int steps = extent.along + extent.halo;
    chunks = static_cast<int>(ceil_div((extent.across * inner - 1) * element_bytes + chunk_bytes, chunk_bytes));
    pitch = (inner > 1 ? chunks | 1 : chunks) * chunk_bytes;
    tops_bytes = rounded_up(steps * std::int64_t{sizeof(std::uint16_t)}, chunk_bytes);
    for (std::size_t operand = 0; operand < job.slots.size(); ++operand) {
      plane_starts[operand] = bytes;
      if (operand < job.output_count || accesses[operand] == scalar) continue;
      bytes += accesses[operand] == transposed ? tops_bytes + steps * pitch + steps / width * chunk_bytes
                                               : extent.across * vectors * (width << job.slots[operand].log2_bytes);
    }
  }

  Extent extent{};
  int skew_mask;
  /// In a row.
  int vectors;
  int lanes = lanes_in_row;
  int chunks;
  int pitch;
  int tops_bytes;
  std::array<int, detail::max_operands> plane_starts{};
  int bytes = 0;
};

template <class Index>
void append_skewed(Launch& launch, const Job& job, const Sides& sides, const Shape& shape) {
  append_tiling<Index>(launch, job, sides, shape.extent);
  launch.append(SkewedShape<Index>{.halo = shape.extent.halo,
                                   .skew_mask = shape.skew_mask,
                                   .lanes = divisor_for<Index>(shape.lanes),
                                   .lines = max_threads / shape.lanes,
                                   .rows = divisor_for<Index>(shape.extent.across),
                                   .all_lines = shape.vectors / shape.lanes * shape.extent.across,
                                   .chunks = divisor_for<Index>(shape.chunks),
                                   .chunk_lines = max_threads / shape.chunks,
                                   .keeps_in_l1 = shape.chunks < long_run_chunks,
                                   .pitch = shape.pitch,
                                   .tops_bytes = shape.tops_bytes});
  for (const int start : std::span{shape.plane_starts}.first(job.slots.size())) launch.append(Index{start});
  append_axes<Index>(launch, job, sides);
}

}  // namespace

bool plan_skewed_tiles(const Job& job, const Sides& sides, Launch& launch) {
  const int width = job.vector_width();
  // Wider elements keep memory as busy one by one.
  if (job.element_bytes() > 2 || job.space.count < least_elements) return false;
  if (sides.along * sides.inner < 2 * std::int64_t{width}) return false;
  const std::optional<Accesses> accesses = accesses_for(job, sides, width);
  if (!accesses) return false;
  const Shape shape{job, sides, *accesses, width};
  const bool is_wide = job.is_wide();
  const int shared_bytes = table_bytes(job, shape.extent, is_wide) + shape.bytes;
  if (shared_bytes > max_shared_bytes) return false;
  launch.kind = Kind::skewed;
  launch.shared_bytes = shared_bytes;
  launch.set_form(job, {.width = width, .is_wide = is_wide, .axes = max_axes + 1, .count = 1, .flag = sides.inner > 1});
  for (std::size_t operand = 0; operand < job.slots.size(); ++operand)
    launch.set_access(job, operand, (*accesses)[operand]);
  (is_wide ? append_skewed<std::int64_t> : append_skewed<std::int32_t>)(launch, job, sides, shape);
  return true;
}

}  // namespace kiln::ops::elementwise
