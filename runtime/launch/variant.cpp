#include <kiln/variant.hpp>

#include "cache/lookup.hpp"
#include "core/fail.hpp"
#include "launch/arguments.hpp"
#include "launch/context.hpp"
#include "launch/program_state.hpp"

namespace kiln {

using detail::ContextScope;

Variant::Variant(const Variant& other)
    : module_{other.module_}, index_{other.index_}, owner_{module_->program().shared_from_this()} {}

Variant& Variant::operator=(const Variant& other) {
  Variant copy{other};
  module_ = copy.module_;
  index_ = copy.index_;
  owner_ = std::move(copy.owner_);
  return *this;
}

void Variant::launch_with(const LaunchConfig& config, std::span<const Argument> arguments) const {
  const ContextScope scope{config.stream, detail::common_device(expression(), arguments)};
  detail::launch_in(scope.context(), *this, config, arguments);
}

void detail::launch_in(const Context& context, const Variant& variant, const LaunchConfig& config,
                       std::span<const Argument> arguments) {
  const Function& function = variant.module_->function(variant.index_, context);
  KernelArguments checked{function.symbol(), arguments};
  Libraries& libraries = variant.module_->program().libraries();
  if (!libraries.is_pinned() && is_capturing(config.stream)) libraries.pin();
  function.launch(config, checked.addresses());
}

detail::Recipe detail::recipe_of(const Variant& variant) {
  return variant.module_->program().recipe(variant.module_->expressions());
}

std::vector<std::string> Variant::explain_miss(const Target& target) const {
  return detail::reasons_for_miss(detail::recipe_of(*this), target, settings());
}

Binary Variant::compile(const Target& target) const { return module_->compile(target); }

void Variant::load() const { module_->function(index_, ContextScope{}.context()); }

const std::string& Variant::expression() const noexcept { return module_->expressions()[index_]; }

Resources Variant::resources() const { return module_->function(index_, ContextScope{}.context()).resources(); }

int Variant::blocks_per_multiprocessor(int block_size, Bytes shared_bytes) const {
  return module_->function(index_, ContextScope{}.context()).blocks_per_multiprocessor(block_size, shared_bytes);
}

int Variant::best_block_size(Bytes shared_bytes) const {
  return module_->function(index_, ContextScope{}.context()).best_block_size(shared_bytes);
}

int Variant::active_clusters(const LaunchConfig& config) const {
  return module_->function(index_, ContextScope{config.stream}.context()).active_clusters(config);
}

Tensor Variant::variable(std::string_view name, DType dtype) const {
  return module_->variable(name, dtype, ContextScope{}.context());
}

CUfunc_st* Variant::native_handle() const {
  module_->program().libraries().pin();
  return module_->function(index_, ContextScope{}.context()).handle();
}

std::vector<Variant> together(const std::vector<Variant>& variants) {
  if (variants.empty()) return {};
  const Variant& first = variants.front();
  std::vector<std::string> expressions;
  for (const Variant& variant : variants) {
    if (&variant.module_->program() != &first.module_->program()) {
      detail::fail("{} and {} are from different programs", first.expression(), variant.expression());
    }
    expressions.push_back(variant.expression());
  }
  std::vector<Variant> joined(variants.size(), first.module_->program().module(expressions).first_variant());
  for (std::size_t index = 0; index < joined.size(); ++index) joined[index].index_ = index;
  return joined;
}

}  // namespace kiln
