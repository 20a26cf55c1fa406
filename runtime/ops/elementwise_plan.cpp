#include "ops/elementwise_plan.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "ops/elementwise_sides.hpp"

namespace kiln::ops::elementwise {
namespace {

using detail::IterationSpace;

/// A thread's elements, where it does not take a vector.
constexpr int spaced_elements = 4;

bool is_dense(const IterationSpace& space, std::size_t operand) {
  std::int64_t expected = 1;
  for (const auto& axis : std::span{space.axes}.first(space.rank)) {
    if (axis.strides[operand] != expected) return false;
    expected *= axis.size;
  }
  return true;
}

/// How the walk reaches each operand with vectors.
struct Vectors {
  explicit Vectors(const Job& job) : width{job.vector_width()} {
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

  int width;
  std::int64_t head = 0;
  bool gathers = false;
  bool scatters = false;
  std::array<Access, detail::max_operands> accesses{};
};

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
  if (vectors < std::int64_t{64} * max_threads * form.count) launch.threads /= 2;
  const std::int64_t blocks =
      ceil_div(vectors, std::int64_t{launch.threads} * form.count) + (vectors * form.width < space.count ? 1 : 0);
  const std::int64_t parts = parts_for(job);
  const std::int64_t part_blocks = parts > 1 ? ceil_div(blocks, parts) : blocks;
  launch.blocks = parts * part_blocks;
  launch.append(WalkHeader<Index>{static_cast<Index>(vectors), launch.threads, static_cast<Index>(head),
                                  static_cast<Index>(space.count), static_cast<Index>(space.rank),
                                  static_cast<Index>(dtypes), divisor_for<Index>(parts),
                                  static_cast<Index>(part_blocks)});
  for (std::size_t axis = 0; axis < form.axes; ++axis) {
    const bool exists = axis < space.rank;
    launch.append_axis<Index>(exists ? &space.axes[axis] : nullptr,
                              exists && axis > 0 ? &space.axes[axis - 1] : nullptr);
  }
}

/// Whether neighbouring threads should take neighbouring elements, since an input leaves gaps between its own.
bool has_gaps(const Job& job) {
  for (std::size_t operand = job.output_count; operand < job.slots.size(); ++operand) {
    const std::int64_t step = std::abs(job.space.axes[0].strides[operand]);
    const bool is_far = step << job.slots[operand].log2_bytes >= 4 && job.space.axes[0].size >= short_run;
    if (step > 1 && (is_far || job.space.count < few_elements)) return true;
  }
  return false;
}

void plan_walk(const Job& job, Launch& launch) {
  const IterationSpace& space = job.space;
  const Vectors vectors{job};
  const bool by_elements = vectors.scatters || has_gaps(job);
  const bool is_whole = vectors.head == 0 && (space.count & (vectors.width - 1)) == 0;
  // A gather keeps the code for edges, so that lengths do not double its variants.
  const Form form{.width = by_elements ? 1 : vectors.width,
                  .is_wide = job.is_wide(),
                  .axes = space.rank <= max_fixed_rank ? space.rank : max_axes,
                  .count = by_elements ? spaced_elements : 1,
                  .flag = !by_elements && (vectors.gathers || !is_whole)};
  launch.set_form(job, form);
  for (std::size_t operand = 0; operand < job.slots.size(); ++operand) {
    const Access access = vectors.accesses[operand];
    launch.set_access(job, operand,
                      by_elements && access != scalar ? (is_dense(space, operand) ? dense : gathered) : access);
  }
  (form.is_wide ? append_walk<std::int64_t> : append_walk<std::int32_t>)(launch, job, form,
                                                                         by_elements ? 0 : vectors.head, 0);
}

}  // namespace

Slot tensor_slot(const Tensor& tensor, std::int64_t start) {
  const int log2_bytes = std::countr_zero(size_of(tensor.dtype()));
  return {tensor.dtype(), true,
          reinterpret_cast<std::uintptr_t>(tensor.data()) + (static_cast<std::uint64_t>(start) << log2_bytes),
          log2_bytes};
}

int Job::element_bytes() const { return 1 << std::ranges::max(slots, {}, &Slot::log2_bytes).log2_bytes; }

bool Job::is_wide() const {
  // Threads past the end still work out a number.
  constexpr std::int64_t limit = (std::int64_t{1} << 31) - (1 << 16);
  bool is_past = space.count > limit;
  for (std::size_t operand = 0; operand < slots.size(); ++operand) {
    std::int64_t reach = 0;
    for (const auto& axis : std::span{space.axes}.first(space.rank))
      reach += (axis.size - 1) * std::abs(axis.strides[operand]);
    is_past |= reach > limit;
  }
  return is_past;
}

bool Job::has_vectors(std::size_t operand, std::size_t axis, int width) const {
  std::int64_t misalignment = slots[operand].first_element();
  for (std::size_t other = 0; other < space.rank; ++other) {
    misalignment |= other == axis ? space.axes[other].size : space.axes[other].strides[operand];
  }
  return space.axes[axis].strides[operand] == 1 && (misalignment & (width - 1)) == 0;
}

void Launch::set_form(const Job& job, const Form& form) {
  const std::array<int, fixed_arguments> fixed{job.common ? static_cast<int>(*job.common) : 0,
                                               form.width,
                                               form.is_wide ? 1 : 0,
                                               static_cast<int>(form.axes),
                                               form.count,
                                               form.flag ? 1 : 0};
  std::ranges::copy(fixed, arguments.begin());
  argument_count = fixed_arguments + job.slots.size();
  for (const Slot& slot : job.slots) append(slot.word);
}

void Launch::set_access(const Job& job, std::size_t operand, int access) {
  arguments[fixed_arguments + operand] = static_cast<int>(job.slots[operand].dtype) + access * access_unit +
                                         (operand < job.output_count ? output_unit : 0) +
                                         static_cast<int>(operand) * position_unit;
}

template <class Index>
void Launch::append_axis(const IterationSpace::Axis* axis, const IterationSpace::Axis* within) {
  append(divisor_for<Index>(axis != nullptr ? axis->size : 1));
  for (std::size_t operand = 0; operand < argument_count - fixed_arguments; ++operand) {
    const std::int64_t passed = within != nullptr ? within->size * within->strides[operand] : 0;
    append(static_cast<Index>(axis != nullptr ? axis->strides[operand] - passed : 0));
  }
}
template void Launch::append_axis<std::int32_t>(const IterationSpace::Axis* axis, const IterationSpace::Axis* within);
template void Launch::append_axis<std::int64_t>(const IterationSpace::Axis* axis, const IterationSpace::Axis* within);

template <class Index>
Divisor<Index> divisor_for(std::int64_t size) {
  using Twice = std::conditional_t<sizeof(Index) == 4, std::uint64_t, __uint128_t>;
  const auto divisor = static_cast<std::uint64_t>(size);
  const int shift = static_cast<int>(std::bit_width(divisor - 1));
  const Twice half_range = Twice{1} << (8 * sizeof(Index) - 1);
  const Twice multiplier = std::has_single_bit(divisor) ? half_range : (half_range << shift) / divisor + 1;
  return {static_cast<Index>(size), static_cast<Index>(multiplier), static_cast<Index>(shift)};
}
template Divisor<std::int32_t> divisor_for(std::int64_t size);
template Divisor<std::int64_t> divisor_for(std::int64_t size);

Launch plan(const Job& job) {
  Launch launch;
  if (const auto sides = sides_that_pay(job); !sides || !plan_tiles(job, *sides, launch)) plan_walk(job, launch);
  return launch;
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
