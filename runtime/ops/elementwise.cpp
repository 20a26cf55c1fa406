#include <kiln/ops/elementwise.hpp>

#include <algorithm>
#include <utility>

#include "core/busy.hpp"
#include "core/fail.hpp"
#include "ops/elementwise_op.hpp"

namespace kiln {

detail::ElementwiseOp::Call detail::ElementwiseOp::bind(std::span<const ops::NamedOperand> operands) const {
  const std::size_t output_count = text.outputs().size();
  struct Word {
    std::size_t number;
    const ops::NamedOperand* operand;
  };
  const auto check_count = [](std::size_t count) {
    if (count > max_operands)
      fail("elementwise: there are {} inputs and outputs; the limit is {}", count, max_operands);
  };
  check_count(operands.size());
  std::array<Word, max_operands> all_words;
  const auto words = std::span{all_words}.first(operands.size());
  std::ranges::transform(operands, words.begin(), [&](const ops::NamedOperand& operand) {
    const auto number = text.number_of(operand.name);
    if (!number) fail("elementwise: \"{}\" has no name {}", text.text(), operand.name);
    return Word{*number, &operand};
  });
  std::ranges::sort(words, {}, &Word::number);
  if (const auto twice = std::ranges::adjacent_find(words, {}, &Word::number); twice != words.end()) {
    fail("elementwise: {} is given twice", twice->operand->name);
  }
  const std::span inputs{std::ranges::lower_bound(words, output_count, {}, &Word::number), words.end()};
  check_count(output_count + inputs.size());

  const auto fits = [&](const Form& form) {
    return std::ranges::equal(form.input_words, inputs, {}, {}, &Word::number);
  };
  const Form* form = last_form_.load(std::memory_order_acquire);
  if (form == nullptr || !fits(*form)) {
    const Lock lock{mutex_};
    const auto found = std::ranges::find_if(forms_, fits);
    if (found != forms_.end()) {
      form = &*found;
    } else {
      std::vector<std::size_t> numbers;
      std::vector<std::string> names;
      for (const Word& input : inputs) {
        numbers.push_back(input.number);
        names.emplace_back(input.operand->name);
      }
      const std::map<std::string, std::string> recorded{{"expression", text.text()},
                                                        {"inputs", fmt::to_string(fmt::join(names, ", "))},
                                                        {"outputs", fmt::to_string(fmt::join(text.outputs(), ", "))}};
      form = &forms_.emplace_back(Form{numbers, {"elementwise", text, names, recorded}});
    }
    last_form_.store(form, std::memory_order_release);
  }

  Call call{form->kernels, {}};
  std::size_t next_input = output_count;
  for (const auto& [number, named] : words)
    call.in_order[number < output_count ? number : next_input++] = &named->operand;
  return call;
}

namespace ops {

Elementwise::Elementwise(const std::string& text, const std::vector<std::string>& outputs)
    : op_{std::make_shared<const detail::ElementwiseOp>(text, outputs)} {}

void Elementwise::operator()(std::span<const NamedOperand> operands, StreamHandle stream) const {
  const auto call = op_->bind(operands);
  call.kernels.launch(call.operands(), std::nullopt, stream);
}

ResultLayout Elementwise::result_for(std::span<const NamedOperand> operands) const {
  const auto call = op_->bind(operands);
  return call.kernels.result_for(call.operands(), detail::promoted(call.operands().subspan(outputs().size())));
}

const std::vector<std::string>& Elementwise::outputs() const { return op_->text.outputs(); }

}  // namespace ops
}  // namespace kiln
