#include "launch/variant_table.hpp"

#include "launch/program_state.hpp"

namespace kiln::detail {

std::string kernel_expression(const std::string& name, std::span<const TemplateArgument> arguments) {
  std::string text = name;
  for (const auto& argument : arguments)
    text.append(&argument == arguments.data() ? "<" : ", ").append(argument.spelling());
  return arguments.empty() ? text : text + ">";
}

Module& VariantTable::insert(std::span<const TemplateArgument> arguments) {
  return *modules_.insert(arguments, &program_.module({kernel_expression(name_, arguments)}));
}

}  // namespace kiln::detail
