#include <algorithm>
#include <cstdlib>

#include "ops/elementwise_sides.hpp"
#include "ops/elementwise_walk.hpp"

namespace kiln::ops::elementwise {
namespace {

using detail::IterationSpace;

/// What a thread of a band stages, at most, and so what it computes.
constexpr int band_elements = 16;
/// A band's rows are a multiple of this, so that it starts with a whole vector.
constexpr int least_rows = chunk_bytes;
constexpr int longest_row = max_threads / least_rows * band_elements;

bool crosses_rows(const Job& job, std::size_t operand) { return std::abs(job.space.axes[0].strides[operand]) > 1; }

/// Whether neighbouring rows make good runs of the operand.
bool runs_down_rows(const Job& job, std::size_t operand) {
  return fastest_axis(job.space, operand, 0) == 1 &&
         (job.space.axes[1].size << job.slots[operand].log2_bytes >= std::int64_t{2} * sector_bytes ||
          fastest_axis(job.space, operand, 1U << 1) <= 2);
}

template <class Index>
void append_band(Launch& launch, const Job& job, int rows, int padding, int plane_bytes) {
  const IterationSpace& space = job.space;
  launch.append(BandHeader<Index>{.count = static_cast<Index>(space.count),
                                  .rank = static_cast<Index>(space.rank),
                                  .threads = launch.threads,
                                  .rows = divisor_for<Index>(rows),
                                  .columns = static_cast<Index>(ceil_div(space.axes[0].size, launch.threads / rows)),
                                  .padding = padding,
                                  .plane_bytes = plane_bytes});
  append_walk_axes<Index>(launch, job, walk_axes(job));
}

/// `staged` has a bit for each transposed input.
void plan_band(const Job& job, const Vectors& vectors, unsigned staged, Launch& launch) {
  const auto length = static_cast<int>(job.space.axes[0].size);
  const auto parts = static_cast<int>(ceil_div(length, band_elements));
  const int rows = max_threads / parts & -least_rows;
  // Against bank conflicts.
  const int padding = length % (2 * vectors.width) == 0 ? vectors.width : 0;
  const int plane_bytes = rows * (length + padding) * job.element_bytes();
  const bool is_wide = job.is_wide();
  launch.kind = Kind::band;
  launch.threads = rows * parts;
  launch.blocks = ceil_div(job.space.count, std::int64_t{rows} * length);
  launch.set_form(job, {.width = vectors.width,
                        .is_wide = is_wide,
                        .axes = walk_axes(job),
                        .count = band_elements / vectors.width,
                        .flag = true});
  int planes = 0;
  for (std::size_t operand = 0; operand < job.slots.size(); ++operand)
    launch.set_access(job, operand, (staged >> operand & 1) != 0 ? transposed + planes++ : vectors.accesses[operand]);
  launch.shared_bytes = planes * plane_bytes;
  (is_wide ? append_band<std::int64_t> : append_band<std::int32_t>)(launch, job, rows, padding, plane_bytes);
}

bool plan_in_order(const Job& job, Launch& launch) {
  const IterationSpace& space = job.space;
  unsigned crossing = 0;
  bool is_cheap = true;
  bool can_stage = true;
  for (std::size_t operand = job.output_count; operand < job.slots.size(); ++operand) {
    if (!crosses_rows(job, operand)) continue;
    const bool has_runs = runs_down_rows(job, operand);
    const bool repeats = space.axes[1].strides[operand] == 0 && space.axes[1].size >= short_run;
    crossing |= 1U << operand;
    can_stage &= has_runs;
    is_cheap &= (has_runs || repeats) && gathers_cheaply(job, operand);
  }
  if (crossing == 0 || !(is_cheap || can_stage)) return false;
  const Vectors vectors{job};
  if (vectors.scatters) return false;
  can_stage &= vectors.head == 0 && std::popcount(crossing) <= max_planes;
  // Bytes take longest to stage, unless the walk has to loop over its axes.
  const bool prefers_walk = job.element_bytes() == 1 && space.rank <= max_fixed_rank;
  if (is_cheap && (prefers_walk || !can_stage)) {
    plan_vector_walk(job, vectors, launch);
  } else if (can_stage) {
    plan_band(job, vectors, crossing, launch);
  }
  return is_cheap || can_stage;
}

}  // namespace

bool plan_short_rows(const Job& job, std::size_t across, Launch& launch) {
  const IterationSpace& space = job.space;
  // The widest elements keep memory as busy one by one.
  if (space.axes[0].size < short_run || space.axes[0].size > longest_row || job.element_bytes() > 4) return false;
  if (plan_in_order(job, launch)) return true;
  // Rows of whole vectors can be taken in any order, but an input that repeats from row to row would be read anew.
  if (across == 1 || !job.has_vectors(0, 0, job.vector_width())) return false;
  for (std::size_t operand = job.output_count; operand < job.slots.size(); ++operand) {
    if (crosses_rows(job, operand) && space.axes[1].strides[operand] == 0) return false;
  }
  IterationSpace reordered = space;
  std::swap(reordered.axes[1], reordered.axes[across]);
  return plan_in_order({reordered, job.slots, job.output_count, job.common}, launch);
}

}  // namespace kiln::ops::elementwise
