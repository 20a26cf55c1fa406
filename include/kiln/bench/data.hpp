#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <kiln/buffer.hpp>

// Making inputs and checking outputs, on the GPU. Each takes any dtype and strides, and returns once it is done.

namespace kiln::bench {

/// Uniform from `low` up to `high`, then rounded to the dtype: downwards for integers and bool.
/// An element's value depends on the seed and its index, not on the strides.
void fill_random(const Tensor& tensor, std::uint64_t seed, double low, double high);

/// Floats from -1 to 1, integers from -100 or 0 to 99, and both bools.
void fill_random(const Tensor& tensor, std::uint64_t seed);

/// Allows |actual - expected| <= absolute + relative * |expected|.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// Exact for integers and bool; a few roundings for floats. The absolute part shrinks with values that are all below
/// 1, so that zeros never pass for them.
[[nodiscard]] Tolerance default_tolerance(const Tensor& expected);

/// How many elements differ, and the first of them. Empty if none does. NaN equals NaN.
[[nodiscard]] std::string mismatch(const Tensor& actual, const Tensor& expected,
                                   std::optional<Tolerance> tolerance = {});

/// The two have one dtype and shape, and do not overlap.
void copy(const Tensor& destination, const Tensor& source);

[[nodiscard]] Buffer contiguous_copy(const Tensor& tensor);

/// Makes every element of `tensor` fail against `expected`, so that a later check proves that it was written.
void spoil(const Tensor& tensor, const Tensor& expected);

}  // namespace kiln::bench
