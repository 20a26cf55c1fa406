#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include <kiln/ops/elementwise.hpp>

// How strided tensors line up with each other. None of this touches a GPU.

namespace kiln::detail {

inline constexpr std::size_t max_operands = ops::max_elementwise_operands;

/// Null stands for an operand that is no tensor.
using Tensors = std::span<const Tensor* const>;

/// Nothing if the shapes do not broadcast.
[[nodiscard]] std::optional<Extents> broadcast(const Extents& one, const Extents& other);

/// Along an axis of a shape of this rank that the tensor broadcasts to: 0 where it does not move.
[[nodiscard]] inline std::int64_t stride_along(const Tensor& tensor, std::size_t axis, std::size_t rank) {
  const std::size_t missing = rank - tensor.rank();
  return axis < missing || tensor.shape()[axis - missing] == 1 ? 0 : tensor.strides()[axis - missing];
}

/// Dense strides for the shape, in the order of the first tensor that has one for each pair of axes, as in PyTorch.
[[nodiscard]] Extents strides_like(const Extents& shape, Tensors tensors);

/// The elements of a shape in as few axes as the operands allow, from the fastest axis of the first one's memory to its
/// slowest, and forwards there. No axis has size 1, unless it is the only one.
struct IterationSpace {
  /// The shape has elements. The tensors broadcast to it, and the first has it.
  IterationSpace(const Extents& shape, Tensors tensors);

  struct Axis {
    std::int64_t size;
    std::array<std::int64_t, max_operands> strides;
  };

  std::size_t rank = 0;
  std::size_t operand_count;
  std::int64_t count;
  // Only what is in use is set, since clearing the rest would cost more than all the planning.
  std::array<Axis, max_rank> axes;
  /// From each tensor's data() to its first element here.
  std::array<std::int64_t, max_operands> starts;
};

}  // namespace kiln::detail
