#include "ops/elementwise_text.hpp"

#include <algorithm>
#include <sstream>
#include <utility>

#include "compile/recipe.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

namespace kiln::detail {
namespace {

constexpr std::string_view blanks = " \t\r\n";
constexpr std::size_t max_text_bytes = 1 << 20;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Bytes past ASCII belong to names in other scripts.
bool is_in_word(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         static_cast<unsigned char>(c) > 127;
}

/// Words, numbers and single signs, without blanks and comments.
std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    std::size_t length = 1;
    if (text.starts_with("//")) {
      length = text.find('\n');
    } else if (text.starts_with("/*")) {
      length = std::min(text.find("*/", 2), text.size()) + 2;
    } else if (blanks.find(text[0]) == std::string_view::npos) {
      const auto continues = [&](char c) { return is_in_word(c) || (is_digit(text[0]) && c == '.'); };
      while (is_in_word(text[0]) && length < text.size() && continues(text[length])) ++length;
      tokens.push_back(text.substr(0, length));
    }
    text.remove_prefix(std::min(length, text.size()));
  }
  return tokens;
}

void check_is_set_first(const std::vector<std::string_view>& tokens, const std::string& output) {
  const auto first = static_cast<std::size_t>(std::ranges::find(tokens, output) - tokens.begin());
  if (first == tokens.size()) fail("elementwise: the text never assigns to the output {}", output);
  const auto is = [&](std::size_t index, std::string_view sign) {
    return index < tokens.size() && tokens[index] == sign;
  };
  const bool is_assigned = is(first + 1, "=") && !is(first + 2, "=");
  const bool is_argument = (is(first - 1, "&") && (is(first - 2, ",") || is(first - 2, "(")));
  // In "y = a * x + y", the second y is read first.
  const auto rest = std::span{tokens}.subspan(first + 1);
  const auto statement = rest.first(static_cast<std::size_t>(std::ranges::find(rest, ";") - rest.begin()));
  bool reads_itself = false;
  for (std::size_t index = 0; index < statement.size(); ++index) {
    reads_itself |= statement[index] == output && (!is(first + index + 2, "=") || is(first + index + 3, "="));
  }
  if (!is_argument && (!is_assigned || reads_itself)) {
    fail(
        "elementwise: the output {} must be assigned before any other use; to update a tensor, pass it as an input "
        "too, under another name",
        output);
  }
}

}  // namespace

ElementwiseText::ElementwiseText(const std::string& text, std::vector<std::string> outputs)
    : text_{without_byte_order_mark(text)}, outputs_{std::move(outputs)} {
  if (text_.size() > max_text_bytes)
    fail("elementwise: the text has {} bytes; the limit is {}", text_.size(), max_text_bytes);
  if (outputs_.empty()) fail("elementwise: there must be an output");
  const std::vector<std::string_view> tokens = tokens_of(text_);
  if (tokens.empty()) fail("elementwise: the text is empty");
  const bool has_statements = std::find(tokens.begin(), tokens.end() - 1, ";") != tokens.end() - 1;
  is_expression_ =
      outputs_ == std::vector<std::string>{"out"} && std::ranges::count(tokens, "out") == 0 && !has_statements;
  for (const std::string& output : outputs_) {
    if (!numbers_.try_emplace(output, numbers_.size()).second) fail("elementwise: two outputs are named {}", output);
    if (!is_expression_) check_is_set_first(tokens, output);
  }
  for (const std::string_view token : tokens) {
    if (is_in_word(token[0]) && !is_digit(token[0])) numbers_.try_emplace(std::string{token}, numbers_.size());
  }
}

std::optional<std::size_t> ElementwiseText::number_of(std::string_view word) const {
  const auto found = numbers_.find(word);
  return found != numbers_.end() ? std::optional{found->second} : std::nullopt;
}

std::string ElementwiseText::source(std::span<const std::string> inputs) const {
  std::vector<std::string> parameters;
  for (const std::string& output : outputs_) parameters.push_back("auto& " + output);
  for (const std::string& input : inputs) parameters.push_back("auto " + input);
  // The text has lines of its own, and ends a statement, so that errors show it as it was typed.
  return fmt::format(R"(#include "expression.cuh"
__device__ __forceinline__ void kiln_expression({}) {{
{}
{}
#line 1 "the end of the text"
;
{}
}}
#include "tile.cuh"
#include "walk.cuh"
)",
                     fmt::join(parameters, ", "), is_expression_ ? "const auto kiln_value =" : "",
                     attributed_to("text", text_), is_expression_ ? "kiln_assign(out, kiln_value);" : "");
}

CompileError ElementwiseText::explain(const CompileError& error, const std::string& inputs) const {
  // An error is a line that starts with its place, the source, a caret, and maybe a trail through Kiln's templates.
  std::string log;
  std::istringstream lines{error.log()};
  int wanted = 0;
  for (std::string line; std::getline(lines, line);) {
    if (contains(line, "): error")) {
      const bool is_the_texts = line.starts_with("text(") || line.starts_with("the end of the text(");
      wanted = is_the_texts ? 3 : log.empty() ? 1 : 0;
    }
    if (wanted-- > 0) log += line + "\n";
  }
  if (log.empty()) return error;
  return {fmt::format("elementwise: cannot compile \"{}\" for the inputs {}\n{}", text_, inputs, log), log};
}

}  // namespace kiln::detail
