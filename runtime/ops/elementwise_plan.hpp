#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include <kiln/launch_config.hpp>

#include "ops/elementwise/plan.hpp"
#include "ops/layout.hpp"

// Picks an elementwise kernel for a layout, and writes its parameter. None of this touches a GPU.

namespace kiln::ops::elementwise {

/// Where the outputs' rows are shorter, a warp's vectors span many of them, and so use whole sectors of every operand.
inline constexpr std::int64_t short_run = 16;
/// The length of run that memory serves well.
inline constexpr int good_run = 64;

/// An operand as a kernel sees it.
struct Slot {
  DType dtype;
  bool is_tensor;
  /// The address of its first element in the iteration space, or a scalar's bits.
  std::uint64_t word;
  /// Of a tensor's elements.
  int log2_bytes;

  [[nodiscard]] std::int64_t first_element() const { return static_cast<std::int64_t>(word >> log2_bytes); }
};

[[nodiscard]] Slot tensor_slot(const Tensor& tensor, std::int64_t start);

struct Job {
  const detail::IterationSpace& space;
  /// The outputs come first.
  std::span<const Slot> slots;
  std::size_t output_count;
  /// What all inputs are converted to, if they are.
  std::optional<DType> common;

  /// Of the widest tensor.
  [[nodiscard]] int element_bytes() const;
  [[nodiscard]] int vector_width() const {
    return chunk_bytes >> std::countr_zero(static_cast<unsigned>(element_bytes()));
  }
  /// Whether any number or offset could pass 31 bits.
  [[nodiscard]] bool is_wide() const;
  /// Whether vectors along the axis lie whole and aligned in the operand.
  [[nodiscard]] bool has_vectors(std::size_t operand, std::size_t axis, int width) const;
};

/// A kernel's template arguments between the common dtype and the operands.
struct Form {
  int width;
  bool is_wide;
  std::size_t axes;
  /// The vectors that a thread takes.
  int count;
  /// For the walk, that some elements fill no vector. For tiles, that each side is a single axis. For skewed ones, that
  /// there is an inner axis.
  bool flag;
};
inline constexpr std::size_t fixed_arguments = 6;

enum class Kind : std::uint8_t { walk, tile, skewed, band };

/// Like IterationSpace, it sets only what is in use.
struct Launch {
  /// It comes before the rest.
  void set_form(const Job& job, const Form& form);
  void set_access(const Job& job, std::size_t operand, int access);

  [[nodiscard]] std::span<const int> template_arguments() const { return std::span{arguments}.first(argument_count); }
  [[nodiscard]] std::span<const std::byte> parameter() const {
    return std::span{bytes}.first((byte_count + 7) / 8 * 8);
  }

  template <class T>
  void append(const T& value) {
    std::memcpy(bytes.data() + byte_count, &value, sizeof value);
    byte_count += sizeof value;
  }

  /// Of size 1 if it is null. `within` is the axis before, for the walk.
  template <class Index>
  void append_axis(const detail::IterationSpace::Axis* axis, const detail::IterationSpace::Axis* within = nullptr);

  Kind kind = Kind::walk;
  std::int64_t blocks = 0;
  int threads = max_threads;
  int shared_bytes = 0;
  std::size_t argument_count = 0;
  std::size_t byte_count = 0;
  std::array<int, fixed_arguments + detail::max_operands> arguments;
  std::array<std::byte, 3584> bytes;
};

/// The best kernel for the job.
[[nodiscard]] Launch plan(const Job& job);

/// One kernel for all layouts of the job's dtypes or, with a common dtype, for all that lead to it.
[[nodiscard]] Launch plan_for_any_layout(const Job& job);

}  // namespace kiln::ops::elementwise
