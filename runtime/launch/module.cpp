#include "launch/module.hpp"

#include <ranges>

#include "cache/cached_compile.hpp"
#include "core/busy.hpp"
#include "core/fail.hpp"
#include "core/settings_edition.hpp"
#include "launch/program_state.hpp"

namespace kiln::detail {

Module::Module(ProgramState& program, std::vector<std::string> expressions)
    : program_{program}, expressions_{std::move(expressions)} {}

Binary Module::compile(const Target& target) const {
  return cached_compile(program_.recipe(expressions_), target).binary;
}

const Module::Loaded& Module::loaded_for(const Target& target) {
  if (const auto found = by_target_.find(target); found != by_target_.end()) return found->second;
  Entry entry = cached_compile(program_.recipe(expressions_), target);
  Loaded loaded{entry.binary.kernels};
  loaded.library = &program_.libraries().load(std::move(entry));
  return by_target_.emplace(target, std::move(loaded)).first->second;
}

const Module::Instance& Module::load(const Context& context) {
  const Lock lock{loading_};
  if (const Instance* found = find(context)) return *found;

  const DeviceInfo& device = device_info(context.device);
  auto instance = std::make_unique<Instance>();
  instance->context = context;
  const Loaded& loaded = loaded_for(device.target);
  instance->library = loaded.library;
  for (const auto& symbol : loaded.kernels) {
    instance->functions.emplace_back(instance->library->handle, symbol, device);
  }
  instance->older = std::move(instances_);
  instances_ = std::move(instance);
  newest_.store(instances_.get(), std::memory_order_release);
  return *instances_;
}

bool Module::try_to_load(const Context& context) {
  const std::uint64_t edition = settings_edition();
  if (const Lock lock{loading_}; unavailable_under_[context.device] == edition) return false;
  const auto give_up = [&] {
    const Lock lock{loading_};
    unavailable_under_[context.device] = edition;
    return false;
  };
  try {
    load(context);
    return true;
  } catch (const NotCachedError&) {
    return give_up();
  } catch (const UnavailableError&) {
    return give_up();
  }
}

bool is_available(const Variant& variant, const Context& context) { return variant.module_->is_available(context); }

Tensor Module::variable(std::string_view name, DType dtype, const Context& context) {
  const Library& library = *instance(context).library;
  if (!library.symbols.variables.contains(std::string{name})) {
    fail("{} has no variable \"{}\"; it has {}", expressions_.front(), name,
         library.symbols.variables.empty()
             ? "none"
             : fmt::to_string(fmt::join(std::views::keys(library.symbols.variables), ", ")));
  }
  return library.variable(std::string{name}, dtype, context.device);
}

}  // namespace kiln::detail
