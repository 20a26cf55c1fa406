#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/error.hpp>

namespace kiln::detail {

/// An elementwise op's text. It is not parsed: its inputs are those of its words that a call gives values for.
class ElementwiseText {
 public:
  /// Throws if the text does not set each output before it reads it.
  ElementwiseText(const std::string& text, std::vector<std::string> outputs);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const std::vector<std::string>& outputs() const { return outputs_; }

  /// The outputs have the first numbers, and the other words follow in the order that they appear.
  [[nodiscard]] std::optional<std::size_t> number_of(std::string_view word) const;

  /// A program whose operands are the outputs, and then these.
  [[nodiscard]] std::string source(std::span<const std::string> inputs) const;

  /// The same error, with only what concerns the text.
  [[nodiscard]] CompileError explain(const CompileError& error, const std::string& inputs) const;

 private:
  std::string text_;
  std::vector<std::string> outputs_;
  std::map<std::string, std::size_t, std::less<>> numbers_;
  /// Statements, but for the last semicolon.
  std::string body_;
};

}  // namespace kiln::detail
