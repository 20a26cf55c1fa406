#include "ops/elementwise_walk.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "ops/elementwise_reads.hpp"

namespace kiln::ops::elementwise {
namespace {

using detail::IterationSpace;

/// A thread's elements, at most, where it does not take a vector.
constexpr int spaced_elements = 4;
/// About as many as a large GPU runs at once.
constexpr std::int64_t resident_threads = 1 << 18;
constexpr int small_block = max_threads / 2;
/// Below this, vectors leave too few threads to hide the time of a gather.
constexpr std::int64_t few_elements = 1 << 18;

bool is_dense(const IterationSpace& space, std::size_t operand) {
  std::int64_t expected = 1;
  for (const auto& axis : std::span{space.axes}.first(space.rank)) {
    if (axis.strides[operand] != expected) return false;
    expected *= axis.size;
  }
  return true;
}

/// See WalkHeader::parts.
std::int64_t parts_for(const Job& job) {
  const IterationSpace::Axis& outer = job.space.axes[job.space.rank - 1];
  for (std::size_t operand = job.output_count; operand < job.slots.size() && outer.size < short_run; ++operand) {
    const std::int64_t step = std::abs(outer.strides[operand]);
    if (step != 0 && step < std::abs(job.space.axes[0].strides[operand])) return outer.size;
  }
  return 1;
}

template <class Index>
void append_walk(Launch& launch, const Job& job, const Form& form, std::int64_t head, std::int64_t dtypes) {
  const IterationSpace& space = job.space;
  head = std::min(head, space.count);
  const std::int64_t vectors = (space.count - head) >> std::countr_zero(static_cast<unsigned>(form.width));
  // Small jobs get small blocks, to reach more multiprocessors.
  if (vectors < std::int64_t{64} * max_threads * form.count) launch.threads = small_block;
  const std::int64_t blocks =
      ceil_div(vectors, std::int64_t{launch.threads} * form.count) + (vectors * form.width < space.count ? 1 : 0);
  const std::int64_t parts = parts_for(job);
  const std::int64_t part_blocks = parts > 1 ? ceil_div(blocks, parts) : blocks;
  launch.blocks = parts * part_blocks;
  launch.append(WalkHeader<Index>{static_cast<Index>(vectors), launch.threads, static_cast<Index>(head),
                                  static_cast<Index>(space.count), static_cast<Index>(space.rank),
                                  static_cast<Index>(dtypes), divisor_for<Index>(parts),
                                  static_cast<Index>(part_blocks)});
  append_walk_axes<Index>(launch, job, form.axes);
}

/// Whether neighbouring threads should take neighbouring elements, since an input leaves gaps between its own.
bool has_gaps(const Job& job) {
  for (std::size_t operand = job.output_count; operand < job.slots.size(); ++operand) {
    const std::int64_t step = std::abs(job.space.axes[0].strides[operand]);
    const bool is_far = step << job.slots[operand].log2_bytes >= 4 && job.space.axes[0].size >= short_run;
    if (step <= 1) continue;
    if (job.space.count < few_elements) return true;
    if (is_far && !(gathers_cheaply(job, operand) && Reads{job, operand}.is_reread)) return true;
  }
  return false;
}

/// Whether the threads of a stream take two vectors each. Blocks that move little cannot be started fast enough.
bool takes_pairs(const Job& job, const Vectors& vectors, bool pairs_run_at_once) {
  int bytes = 0;
  for (std::size_t operand = 0; operand < job.slots.size(); ++operand)
    bytes += vectors.accesses[operand] == dense ? vectors.width << job.slots[operand].log2_bytes : 0;
  return bytes < (pairs_run_at_once ? 3 : 2) * chunk_bytes;
}

/// The more each element fetches, the fewer a block takes, so that the multiprocessors end together.
void plan_element_walk(const Job& job, Launch& launch) {
  std::int64_t fetched = 0;
  std::int64_t spacing = 0;
  bool crosses = false;
  for (std::size_t operand = job.output_count; operand < job.slots.size(); ++operand) {
    const Reads reads{job, operand};
    fetched += reads.fetched;
    spacing += reads.spacing;
    crosses |= reads.crosses;
  }
  fetched /= std::max<std::int64_t>(job.space.count, 1);
  const bool is_sparse = fetched >= sector_bytes / 2;
  const bool is_scattered = fetched >= sector_bytes * 3 / 4 && spacing >= line_bytes;
  if (is_scattered || (is_sparse && !crosses && job.space.count < 8 * resident_threads)) launch.threads = small_block;
  const int count = is_scattered ? 1 : is_sparse ? 2 : spaced_elements;
  const Form form{.width = 1, .is_wide = job.is_wide(), .axes = walk_axes(job), .count = count, .flag = false};
  launch.set_form(job, form);
  for (std::size_t operand = 0; operand < job.slots.size(); ++operand)
    launch.set_access(job, operand,
                      !job.slots[operand].is_tensor  ? scalar
                      : is_dense(job.space, operand) ? dense
                                                     : gathered);
  (form.is_wide ? append_walk<std::int64_t> : append_walk<std::int32_t>)(launch, job, form, 0, 0);
}

}  // namespace

Vectors::Vectors(const Job& job) : width{job.vector_width()} {
  const IterationSpace& space = job.space;
  const auto elements_to_boundary = [&](std::size_t operand) {
    return -job.slots[operand].first_element() & (width - 1);
  };
  if (is_dense(space, 0)) head = elements_to_boundary(0);
  const bool stays_in_rows = head == 0 && (space.axes[0].size & (width - 1)) == 0;
  const auto access_of = [&](std::size_t operand) {
    if (!job.slots[operand].is_tensor) return scalar;
    if (is_dense(space, operand)) return elements_to_boundary(operand) == head ? dense : gathered;
    if (space.axes[0].strides[operand] == 0) return stays_in_rows || space.rank == 1 ? repeated : gathered;
    return stays_in_rows && job.has_vectors(operand, 0, width) ? rows : gathered;
  };
  for (std::size_t operand = 0; operand < job.slots.size(); ++operand) {
    accesses[operand] = access_of(operand);
    (operand < job.output_count ? scatters : gathers) |= accesses[operand] == gathered;
  }
}

void plan_vector_walk(const Job& job, const Vectors& vectors, Launch& launch) {
  const IterationSpace& space = job.space;
  const bool is_whole = vectors.head == 0 && (space.count & (vectors.width - 1)) == 0;
  const bool is_stream = space.rank == 1 && !vectors.gathers && space.count >= resident_threads / 2 * vectors.width;
  // A few blocks that come late cost less than giving up the pairs.
  const bool pairs_run_at_once = space.count <= resident_threads * 17 / 16 * 2 * vectors.width;
  const bool in_pairs = is_stream && takes_pairs(job, vectors, pairs_run_at_once);
  // Where blocks follow one another, small ones keep the loads even.
  if (is_stream && !(in_pairs && pairs_run_at_once)) launch.threads = small_block;
  // A gather keeps the code for edges, so that lengths do not double its variants.
  const Form form{.width = vectors.width,
                  .is_wide = job.is_wide(),
                  .axes = walk_axes(job),
                  .count = in_pairs ? 2 : 1,
                  .flag = vectors.gathers || !is_whole};
  launch.set_form(job, form);
  for (std::size_t operand = 0; operand < job.slots.size(); ++operand)
    launch.set_access(job, operand, vectors.accesses[operand]);
  (form.is_wide ? append_walk<std::int64_t> : append_walk<std::int32_t>)(launch, job, form, vectors.head, 0);
}

void plan_walk(const Job& job, Launch& launch) {
  if (const Vectors vectors{job}; !vectors.scatters && !has_gaps(job)) return plan_vector_walk(job, vectors, launch);
  plan_element_walk(job, launch);
}

Launch plan_for_any_layout(const Job& job) {
  const Form form{
      .width = 1, .is_wide = true, .axes = max_axes, .count = job.common ? 1 : spaced_elements, .flag = false};
  Launch launch;
  launch.set_form(job, form);
  std::int64_t dtypes = 0;
  for (std::size_t operand = 0; operand < job.slots.size(); ++operand) {
    const auto [dtype, is_tensor, word, log2_bytes] = job.slots[operand];
    launch.set_access(job, operand, is_tensor || job.common ? gathered : scalar);
    if (!job.common) continue;
    launch.arguments[fixed_arguments + operand] -= static_cast<int>(dtype);
    if (is_tensor) dtypes |= static_cast<std::int64_t>(dtype) << (4 * operand);
  }
  append_walk<std::int64_t>(launch, job, form, 0, dtypes);
  return launch;
}

}  // namespace kiln::ops::elementwise
