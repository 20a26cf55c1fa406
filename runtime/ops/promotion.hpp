#pragma once

#include <array>
#include <cstdint>

#include <kiln/dtype.hpp>

namespace kiln::detail {

/// 0 for bool, 1 for integers and 2 for floats.
[[nodiscard]] int kind_of(DType dtype);

/// Finds the dtype that PyTorch gives a result. Where it has no rule for the wider unsigned integers, NumPy's applies.
class Promotion {
 public:
  /// An operand counts only if it is of a higher kind than all those of the ranks before its own.
  enum Rank : std::uint8_t { tensor, zero_dimensional, scalar };

  void add(DType dtype, Rank rank);

  /// Float32 if there was no operand.
  [[nodiscard]] DType result() const;

 private:
  /// One bit for each dtype that was added.
  std::array<unsigned, 3> seen_{};
};

}  // namespace kiln::detail
