#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <kiln/buffer.hpp>
#include <kiln/ops/catalog.hpp>

// Operands may have any dtypes and strides, and inputs broadcast to the outputs' shape. An output may be the same view
// as an input, but shares no memory with any operand otherwise.

namespace kiln::detail {
class ElementwiseOp;
}

namespace kiln::ops {

/// Inputs and outputs together.
inline constexpr std::size_t max_elementwise_operands = 32;

/// A tensor or a scalar.
struct Operand {
  Operand(const Tensor& tensor) : value{tensor} {}
  Operand(bool flag) : value{flag} {}
  template <std::signed_integral T>
  Operand(T number) : value{std::int64_t{number}} {}
  template <std::unsigned_integral T>
  Operand(T number) : value{std::uint64_t{number}} {}
  template <std::floating_point T>
  Operand(T number) : value{static_cast<double>(number)} {}
  /// It would be taken for a flag.
  Operand(const void* pointer) = delete;

  std::variant<Tensor, bool, std::int64_t, std::uint64_t, double> value;
};

struct NamedOperand {
  std::string_view name;
  Operand operand;
};

/// What a new output is like. Its strides are dense, in the order of the inputs' memory.
struct ResultLayout {
  DType dtype;
  Extents shape;
  Extents strides;
};

/// CUDA C++ that is applied to each element. Cheap to copy, and safe to use from any thread. Constructing one touches
/// neither CUDA nor the disk.
class Elementwise {
 public:
  /// `text` is an expression, whose output is named "out", or statements that assign to `outputs`.
  explicit Elementwise(const std::string& text, const std::vector<std::string>& outputs = {"out"});

  /// Takes each output, and each input that the text names, in any order.
  void operator()(std::span<const NamedOperand> operands, StreamHandle stream = nullptr) const;
  void operator()(std::initializer_list<NamedOperand> operands, StreamHandle stream = nullptr) const {
    (*this)(std::span{operands}, stream);
  }

  /// For callers that allocate the outputs. The dtype is the inputs' common one, by PyTorch's rules.
  [[nodiscard]] ResultLayout result_for(std::span<const NamedOperand> operands) const;
  [[nodiscard]] ResultLayout result_for(std::initializer_list<NamedOperand> operands) const {
    return result_for(std::span{operands});
  }

  [[nodiscard]] const std::vector<std::string>& outputs() const;

 private:
  std::shared_ptr<const detail::ElementwiseOp> op_;
};

// These two give PyTorch's results to the bit. `out` may have another dtype than theirs, but not of a lower kind.

void add(const Tensor& out, const Operand& x, const Operand& y, StreamHandle stream = nullptr);
[[nodiscard]] ResultLayout add_result(const Operand& x, const Operand& y);

void square(const Tensor& out, const Tensor& x, StreamHandle stream = nullptr);
[[nodiscard]] ResultLayout square_result(const Tensor& x);

/// Its parameters are the texts "expression", "inputs" and "outputs", and "dtype".
[[nodiscard]] Op elementwise_op();
/// The parameter of both is "dtype", that of the result.
[[nodiscard]] Op add_op();
[[nodiscard]] Op square_op();

}  // namespace kiln::ops
