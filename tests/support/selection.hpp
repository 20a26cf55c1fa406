#pragma once

#include <fmt/format.h>

#include <optional>

#include "suites/selection_reference.hpp"
#include "support/distributions.hpp"
#include "support/guarded.hpp"

// Problems for median and kthvalue.

namespace kiln::test {

/// The k of kthvalue, or none for the median.
using Rank = std::optional<std::int64_t>;

inline std::int64_t reference_index(std::span<const Bits> slice, const Encoding& encoding, Rank k) {
  const auto among = [&](const auto& number_of) {
    return suites::reference_index(std::ssize(slice), k, [&](std::int64_t at) { return number_of(slice.begin()[at]); });
  };
  if (detail::is_float(encoding.dtype)) return among([&](Bits bits) { return encoding.as_float(bits); });
  if (detail::is_signed_integer(encoding.dtype)) return among([&](Bits bits) { return encoding.as_signed(bits); });
  return among([](Bits bits) { return bits; });
}

inline void select(const Tensor& values, const Tensor& indices, const Tensor& x, Rank k, std::int64_t dim,
                   StreamHandle stream = nullptr) {
  k ? ops::kthvalue(values, indices, x, *k, dim, stream) : ops::median(values, indices, x, dim, stream);
}

inline Strided dense(const Extents& shape) { return {shape, Tensor{nullptr, DType::int8, shape}.strides()}; }

/// Guarded memory for a dtype, which the host sees as unsigned integers so that it keeps every bit.
inline Guarded guarded_bits(DType dtype, const Strided& layout) {
  constexpr std::array by_width{DType::uint8, DType::uint16, DType::uint32, DType::uint64};
  return {by_width.at(static_cast<std::size_t>(std::countr_zero(size_of(dtype)))), layout.shape, layout.strides,
          layout.offset};
}

struct Selected {
  Guarded values;
  Guarded indices;
};

/// An input on the GPU, whose slices take the distributions in turn.
class Slices {
 public:
  /// Strides may be zero. A `run` of neighbouring slices has one distribution.
  Slices(DType dtype, const Strided& layout, std::int64_t dim, std::size_t seed, std::size_t run = 1)
      : encoding_{dtype},
        run_{run},
        dim_{dim},
        axis_{static_cast<std::size_t>(dim < 0 ? dim + std::ssize(layout.shape) : dim)},
        memory_{guarded_bits(dtype, stored_layout(layout, axis_))},
        x_{memory_.tensor().data(), dtype, layout.shape, layout.strides} {
    refill(seed);
  }

  /// The seed also counts off the first slice's distribution.
  void refill(std::size_t seed) {
    seed_ = seed;
    const Extents& shape = memory_.tensor().shape();
    const auto length = static_cast<std::size_t>(shape[shape.size() - 1]);
    std::mt19937_64 random{seed};
    stored_.resize(static_cast<std::size_t>(memory_.tensor().size()));
    for (std::size_t slice = 0; slice * length < stored_.size(); ++slice) {
      draw(std::span{stored_}.subspan(slice * length, length), encoding_,
           static_cast<Distribution>((seed + slice / run_) % distribution_names.size()), random);
    }
    memory_.fill(stored_);
    expanded_.clear();
    if (std::ssize(stored_) == x_.size()) return;
    for_each_offset(dense(shape), suites::moved_last(x_.shape(), axis_),
                    [&](std::int64_t at) { expanded_.push_back(stored_[static_cast<std::size_t>(at)]); });
  }

  [[nodiscard]] std::int64_t length() const { return x_.shape()[axis_]; }
  [[nodiscard]] Extents result_shape(bool keepdim = false) const { return ops::median_shape(x_, dim_, keepdim); }
  [[nodiscard]] bool is_unchanged() const { return memory_.holds(stored_); }

  [[nodiscard]] Selected outputs(const Strided& values, const Strided& indices) const {
    return {guarded_bits(x_.dtype(), values), guarded_bits(DType::int64, indices)};
  }
  [[nodiscard]] Selected outputs() const { return outputs(dense(result_shape()), dense(result_shape())); }

  void launch(const Selected& into, Rank k, StreamHandle stream = nullptr) const {
    const auto as = [](DType dtype, const Tensor& bits) {
      return Tensor{bits.data(), dtype, bits.shape(), bits.strides()};
    };
    select(as(x_.dtype(), into.values.tensor()), as(DType::int64, into.indices.tensor()), x_, k, dim_, stream);
  }

  /// How the first wrong result differs from the reference. Empty if none is wrong.
  [[nodiscard]] std::string mistake_in(std::span<const Selected> results, Rank k) const {
    const std::span elements{expanded_.empty() ? stored_ : expanded_};
    const auto count = static_cast<std::size_t>(length());
    std::vector<Bits> values;
    std::vector<Bits> indices;
    for (std::size_t start = 0; start < elements.size(); start += count) {
      indices.push_back(static_cast<Bits>(reference_index(elements.subspan(start, count), encoding_, k)));
      values.push_back(elements[start + indices.back()]);
    }
    for (const Selected& result : results) {
      if (!result.values.holds(values) || !result.indices.holds(indices)) return difference(result, values, indices);
    }
    return "";
  }

  void check(const Selected& into, Rank k) const {
    INFO(describe(), k ? fmt::format(", k {}", *k) : std::string{", median"});
    launch(into, k);
    CHECK(mistake_in({&into, 1}, k) == "");
  }

  /// Also that the input stays as it is.
  void check(std::initializer_list<Rank> ranks) const {
    for (const Rank k : ranks) check(outputs(), k);
    CHECK_MESSAGE(is_unchanged(), describe());
  }

 private:
  /// Slice by slice, with each element once.
  static Strided stored_layout(Strided layout, std::size_t reduced) {
    for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
      if (layout.strides[axis] == 0) layout.shape[axis] = 1;
    }
    return {suites::moved_last(layout.shape, reduced), suites::moved_last(layout.strides, reduced), layout.offset};
  }

  [[nodiscard]] std::string describe() const {
    return fmt::format("{} at {} with strides {}, dim {}, seed {}", to_string(x_), x_.data(), to_string(x_.strides()),
                       dim_, seed_);
  }

  [[nodiscard]] std::string difference(const Selected& result, const std::vector<Bits>& values,
                                       const std::vector<Bits>& indices) const {
    const std::vector<Bits> found = result.values.bits();
    const std::vector<Bits> found_at = result.indices.bits();
    std::vector<std::size_t> wrong;
    for (std::size_t slice = 0; slice < values.size(); ++slice) {
      if (found[slice] != values[slice] || found_at[slice] != indices[slice]) wrong.push_back(slice);
    }
    if (wrong.empty()) return "a byte beside an output was written";
    const std::size_t slice = wrong.front();
    return fmt::format(
        "{} of {} slices are wrong; slice {} ({}) gave {:#x} at {}, not {:#x} at {}", wrong.size(), values.size(),
        slice,
        expanded_.empty() ? distribution_names.at((seed_ + slice / run_) % distribution_names.size()) : "broadcast",
        found[slice], found_at[slice], values[slice], indices[slice]);
  }

  Encoding encoding_;
  std::size_t run_;
  std::int64_t dim_;
  std::size_t axis_;
  Guarded memory_;
  Tensor x_;
  std::size_t seed_ = 0;
  std::vector<Bits> stored_;
  /// Empty unless x is broadcast.
  std::vector<Bits> expanded_;
};

}  // namespace kiln::test
