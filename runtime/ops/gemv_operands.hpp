#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <initializer_list>
#include <string_view>

#include <kiln/tensor.hpp>

#include "ops/gemv/plan.hpp"

// The tensors of the two GEMV ops: what they must be, and how their batch is cut into groups.

namespace kiln::ops::gemv {

inline constexpr std::array dtypes{DType::float32, DType::float16, DType::bfloat16};

/// Of K and N. It keeps the grids within their limits.
inline constexpr std::int64_t max_size = 16'000'000;

void check_weight(std::string_view op, const Tensor& weight);

/// Throws unless `vector` is [..., the weight's size along `axis`] of the weight's dtype.
void check_vector(std::string_view op, const char* name, const Tensor& vector, const Tensor& weight, std::size_t axis);

/// Throws unless the two have the same leading dimensions.
void check_same_batch(std::string_view op, const char* name, const Tensor& vector, const char* other_name,
                      const Tensor& other);

void check_threshold(std::string_view op, float threshold);

[[nodiscard]] inline std::int64_t last_of(const Extents& extents) { return extents[extents.size() - 1]; }

[[nodiscard]] inline int vector_width(DType dtype) { return vector_bytes / static_cast<int>(size_of(dtype)); }

/// Whether the rows of the weight, and each item of x, are whole and aligned vectors.
[[nodiscard]] bool has_whole_vectors(const Tensor& weight, const Tensor& x);

/// The kernels' Group for this many items.
[[nodiscard]] inline int group_for(std::int64_t items) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(items, max_group))));
}

/// The items that one launch takes: some full groups, or one that is not.
class Launch {
 public:
  /// The first launch for operands with the same leading dimensions, none of which is 0.
  explicit Launch(std::initializer_list<const Tensor*> operands);

  /// False once no item is left.
  bool advance();

  [[nodiscard]] int group() const { return group_for(items_ - first_); }
  [[nodiscard]] std::int64_t groups() const;

  /// Where the launch's first item starts, and the others from there.
  [[nodiscard]] void* data(const Tensor& operand) const;
  [[nodiscard]] Items items(const Tensor& operand) const;

 private:
  std::int64_t items_ = 1;
  std::int64_t first_ = 0;
  bool is_evenly_spaced_ = true;
};

}  // namespace kiln::ops::gemv
