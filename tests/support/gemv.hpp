#pragma once

#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "support/guarded.hpp"

// Problems for the GEMV ops, with their results in double.

namespace kiln::test {

inline constexpr std::array gemv_dtypes{DType::bfloat16, DType::float16, DType::float32};
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

/// Holds small whole numbers other than 0, so that float32 sums are exact in any order. A result must then be the
/// reference's to the bit, and one dropped term shows.
struct GemvProblem {
  /// `is_active(row, random)` decides for each item.
  template <class IsActive>
  GemvProblem(std::size_t item_count, std::size_t row_count, std::size_t column_count, const IsActive& is_active)
      : items{item_count}, rows{row_count}, columns{column_count}, x(items * columns), weight(rows * columns) {
    std::minstd_rand random{static_cast<unsigned>(rows + columns + 1)};
    const auto sign = [&] { return (random() >> 8 & 1) != 0 ? 1.0F : -1.0F; };
    std::ranges::generate(x, sign);
    std::ranges::generate(weight, sign);
    for (std::size_t index = 0; index < items * rows; ++index) {
      const float value = sign() + 2;
      activations.push_back(is_active(index % rows, random) ? value : 0);
    }
  }

  /// Puts NaN in each row that no item has an activation for, which a result would show if the row were used.
  void poison_unneeded_rows() {
    for (std::size_t row = 0; row < rows; ++row) {
      bool is_needed = false;
      for (std::size_t item = 0; item < items; ++item) is_needed |= activations[item * rows + row] != 0;
      if (!is_needed) std::fill_n(weight.data() + row * columns, columns, not_a_number);
    }
  }

  [[nodiscard]] std::vector<double> sparse() const {
    std::vector<double> y(items * columns);
    for (std::size_t index = 0; index < activations.size(); ++index) {
      if (std::abs(activations[index]) <= threshold) continue;
      double* sums = y.data() + index / rows * columns;
      const float* row = weight.data() + index % rows * columns;
      for (std::size_t column = 0; column < columns; ++column) sums[column] += double{activations[index]} * row[column];
    }
    return y;
  }

  [[nodiscard]] std::vector<double> gated() const {
    std::vector<double> y(items * rows);
    for (std::size_t index = 0; index < y.size(); ++index) {
      if (activations[index] <= threshold) continue;
      const float* row = weight.data() + index % rows * columns;
      const auto product = [](double a, double b) { return a * b; };
      y[index] = activations[index] *
                 std::inner_product(row, row + columns, x.data() + index / rows * columns, 0.0, std::plus{}, product);
    }
    return y;
  }

  std::size_t items;
  std::size_t rows;
  std::size_t columns;
  /// sparse_gemv's x, and gated_gemv's gate.
  std::vector<float> activations;
  std::vector<float> x;
  std::vector<float> weight;
  float threshold = 0;
};

inline auto spread(unsigned percent_zeros) {
  return [=](std::size_t /*row*/, std::minstd_rand& random) { return random() % 100 >= percent_zeros; };
}

/// Where the operands lie. The vectors all have the same kind of layout.
struct GemvLayout {
  /// The default has one dimension.
  std::optional<Extents> batch{};
  /// Elements left free after each index of each dimension.
  std::int64_t padding = 0;
  std::int64_t vector_step = 1;
  std::int64_t vector_offset = 0;
  std::int64_t weight_offset = 0;
  bool rows_go_backwards = false;
};

/// A problem on the GPU, amid guard bytes.
struct PosedGemv {
  PosedGemv(const GemvProblem& problem, DType dtype, const GemvLayout& layout = {})
      : threshold{problem.threshold},
        activations{vector(problem, dtype, layout, problem.rows)},
        x{vector(problem, dtype, layout, problem.columns)},
        weight{dtype,
               {problem.rows, problem.columns},
               {(static_cast<std::int64_t>(problem.columns) + layout.padding) * (layout.rows_go_backwards ? -1 : 1), 1},
               layout.weight_offset},
        sparse{vector(problem, dtype, layout, problem.columns)},
        gated{vector(problem, dtype, layout, problem.rows)} {
    activations.fill(problem.activations);
    x.fill(problem.x);
    weight.fill(problem.weight);
  }

  void run(StreamHandle stream = nullptr) const {
    ops::sparse_gemv(sparse.tensor(), activations.tensor(), weight.tensor(), threshold, stream);
    ops::gated_gemv(gated.tensor(), activations.tensor(), x.tensor(), weight.tensor(), threshold, stream);
  }

  static Guarded vector(const GemvProblem& problem, DType dtype, const GemvLayout& layout, std::size_t length) {
    const Extents batch = layout.batch.value_or(problem.items);
    std::vector<std::int64_t> shape{batch.begin(), batch.end()};
    shape.push_back(static_cast<std::int64_t>(length));
    std::vector<std::int64_t> strides(shape.size(), layout.vector_step);
    for (std::size_t axis = batch.size(); axis-- > 0;) {
      strides[axis] = std::abs(strides[axis + 1]) * shape[axis + 1] + layout.padding;
    }
    return {dtype, shape, strides, layout.vector_offset};
  }

  float threshold;
  Guarded activations;
  Guarded x;
  Guarded weight;
  Guarded sparse;
  Guarded gated;
};

}  // namespace kiln::test
