#include <algorithm>

#include "ops/elementwise_sides.hpp"

namespace kiln::ops::elementwise {
namespace {

/// Shared memory has this many places for a chunk, side by side.
constexpr int chunks_in_banks = 8;
/// What a tile has of each of two inputs. More inputs share as much.
constexpr int tile_vectors = 1024;
constexpr int most_steps_along = 512;
/// A run of fewer chunks shares most of its sectors with others.
constexpr int long_run_chunks = 5;
/// With fewer, tiles this large would leave multiprocessors idle.
constexpr std::int64_t least_elements = 1 << 21;
static_assert(max_shared_bytes <= 1 << 16, "tops have 16 bits");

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
int skew_mask_for(const Job& job, const Sides& sides, int sector_elements) {
  std::int64_t skews = job.slots[0].first_element() | sector_elements;
  for (std::size_t index = sides.along_axes; index < sides.count; ++index)
    skews |= job.space.axes[sides.order[index]].strides[0];
  return sector_elements - static_cast<int>(skews & -skews);
}

/// A tile, and the shared memory for it.
struct SkewedTile {
  SkewedTile(const Job& job, const Sides& sides, const Accesses& accesses, int vector_width)
      : inner{static_cast<int>(sides.inner)}, width{vector_width} {
    choose_extent(job, sides);
    choose_lanes();
    lay_out_planes(job, accesses);
  }

  void choose_extent(const Job& job, const Sides& sides) {
    const int sector_elements = sector_bytes / job.element_bytes();
    skew_mask = skew_mask_for(job, sides, sector_elements);
    extent.halo = static_cast<int>(ceil_div(skew_mask, inner));
    const auto inputs = std::ranges::count(job.slots.subspan(job.output_count), true, &Slot::is_tensor);
    const int area = 2 * tile_vectors / std::max(static_cast<int>(inputs), 2) * width / inner;
    const int least_along = std::max(chunks_in_banks * width / inner, sector_elements);
    extent.across = fitted(sides.across, std::max(area / least_along, 1), 1);
    const int strip = inner == 1 ? chunks_in_banks * width : sector_elements;
    extent.along = fitted(sides.along + extent.halo,
                          std::max(std::min(area / extent.across, most_steps_along) & -strip, strip), sector_elements);
    row_vectors = extent.along * inner / width;
  }

  /// Lanes share a row evenly and in whole sectors. Where few would, a short row gets a lane for each vector.
  void choose_lanes() {
    while (row_vectors % lanes != 0) lanes -= 2;
    if (lanes <= chunks_in_banks / 2 && row_vectors < 2 * chunks_in_banks) lanes = row_vectors;
  }

  void lay_out_planes(const Job& job, const Accesses& accesses) {
    const int element_bytes = chunk_bytes / width;
    const int steps = extent.along + extent.halo;
    chunks = static_cast<int>(ceil_div((extent.across * inner - 1) * element_bytes + chunk_bytes, chunk_bytes));
    pitch = (inner > 1 ? chunks | 1 : chunks) * chunk_bytes;
    tops_bytes = rounded_up(steps * std::int64_t{sizeof(std::uint16_t)}, chunk_bytes);
    for (std::size_t operand = 0; operand < job.slots.size(); ++operand) {
      plane_starts[operand] = bytes;
      if (operand < job.output_count || accesses[operand] == scalar) continue;
      bytes += accesses[operand] == transposed ? tops_bytes + run_start(steps, pitch, width, inner > 1)
                                               : extent.across * row_vectors * (width << job.slots[operand].log2_bytes);
    }
  }

  int inner;
  int width;
  Extent extent{};
  int skew_mask = 0;
  int row_vectors = 0;
  int lanes = chunks_in_banks;
  int chunks = 0;
  int pitch = 0;
  int tops_bytes = 0;
  std::array<int, detail::max_operands> plane_starts{};
  int bytes = 0;
};

template <class Index>
void append_skewed(Launch& launch, const Job& job, const Sides& sides, const SkewedTile& shape) {
  append_tiling<Index>(launch, job, sides, shape.extent);
  launch.append(SkewedShape<Index>{.halo = shape.extent.halo,
                                   .skew_mask = shape.skew_mask,
                                   .lanes = divisor_for<Index>(shape.lanes),
                                   .lines = max_threads / shape.lanes,
                                   .tile_rows = divisor_for<Index>(shape.extent.across),
                                   .all_lines = shape.row_vectors / shape.lanes * shape.extent.across,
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
  // The ends of a row go element by element, and are too much of a shorter one.
  if (sides.along * sides.inner < std::int64_t{chunks_in_banks} * width) return false;
  const std::optional<Accesses> accesses = accesses_for(job, sides, width);
  if (!accesses) return false;
  const SkewedTile shape{job, sides, *accesses, width};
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
