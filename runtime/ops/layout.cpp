#include "ops/layout.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace kiln::detail {
namespace {

using Order = std::array<std::size_t, max_rank>;

/// Negative if `one` is the faster axis, and 0 if no tensor moves along both.
int compare_axes(const Extents& shape, Tensors tensors, std::size_t one, std::size_t other) {
  for (const Tensor* tensor : tensors) {
    if (tensor == nullptr) continue;
    const std::int64_t step = std::abs(stride_along(*tensor, one, shape.size()));
    const std::int64_t other_step = std::abs(stride_along(*tensor, other, shape.size()));
    if (step != 0 && other_step != 0 && step != other_step) return step < other_step ? -1 : 1;
  }
  return 0;
}

/// Fastest first. The comparison is no strict order, so this is an insertion that passes over what it cannot judge.
Order memory_order(const Extents& shape, Tensors tensors) {
  Order order{};
  for (std::size_t next = 0; next < shape.size(); ++next) {
    order[next] = shape.size() - 1 - next;
    for (std::size_t moving = next, before = next; before-- > 0;) {
      const int comparison = compare_axes(shape, tensors, order[before], order[moving]);
      if (comparison < 0) break;
      if (comparison > 0) std::swap(order[before], order[std::exchange(moving, before)]);
    }
  }
  return order;
}

}  // namespace

std::optional<Extents> broadcast(const Extents& one, const Extents& other) {
  const Extents& shorter = one.size() < other.size() ? one : other;
  Extents shape = one.size() < other.size() ? other : one;
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& size = shape[shape.size() - shorter.size() + axis];
    if (size == 1) size = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != size) return std::nullopt;
  }
  return shape;
}

Extents strides_like(const Extents& shape, Tensors tensors) {
  const Order order = memory_order(shape, tensors);
  Extents strides = shape;
  // Unsigned, since whoever makes the tensor reports one that is too large.
  std::uint64_t stride = 1;
  for (const std::size_t axis : std::span{order}.first(shape.size())) {
    strides[axis] = static_cast<std::int64_t>(stride);
    stride *= static_cast<std::uint64_t>(std::max<std::int64_t>(shape[axis], 1));
  }
  return strides;
}

IterationSpace::IterationSpace(const Extents& shape, Tensors tensors)
    : operand_count{tensors.size()}, count{tensors[0]->size()} {
  std::fill_n(starts.begin(), operand_count, 0);
  const Order order = memory_order(shape, tensors.first(1));
  for (const std::size_t source : std::span{order}.first(shape.size())) {
    if (shape[source] == 1) continue;
    Axis& axis = axes[rank];
    axis.size = shape[source];
    const bool is_backwards = tensors[0]->strides()[source] < 0;
    bool continues_last = rank > 0;
    for (std::size_t operand = 0; operand < operand_count; ++operand) {
      std::int64_t stride = tensors[operand] != nullptr ? stride_along(*tensors[operand], source, shape.size()) : 0;
      if (is_backwards) starts[operand] += (axis.size - 1) * std::exchange(stride, -stride);
      axis.strides[operand] = stride;
      continues_last = continues_last && stride == axes[rank - 1].size * axes[rank - 1].strides[operand];
    }
    if (continues_last) {
      axes[rank - 1].size *= axis.size;
    } else {
      ++rank;
    }
  }
  if (rank == 0) {
    axes[rank++].size = 1;
    std::fill_n(axes[0].strides.begin(), operand_count, 1);
  }
}

}  // namespace kiln::detail
