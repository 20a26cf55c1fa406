#pragma once

#include <span>
#include <string>
#include <utility>

#include <kiln/template_argument.hpp>

#include "core/insert_only_map.hpp"

namespace kiln::detail {

class Module;
class ProgramState;

/// Such as "scale_rows<float, 128>".
[[nodiscard]] std::string kernel_expression(const std::string& name, std::span<const TemplateArgument> arguments);

/// One kernel's modules by template arguments.
class VariantTable {
 public:
  VariantTable(ProgramState& program, std::string name) : program_{program}, name_{std::move(name)} {}

  Module& module_for(std::span<const TemplateArgument> arguments) {
    Module* const* found = modules_.find(arguments);
    return found != nullptr ? **found : insert(arguments);
  }

 private:
  Module& insert(std::span<const TemplateArgument> arguments);

  ProgramState& program_;
  std::string name_;
  InsertOnlyMap<TemplateArgument, Module*> modules_;
};

}  // namespace kiln::detail
