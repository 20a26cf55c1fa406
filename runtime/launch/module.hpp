#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/binary.hpp>
#include <kiln/target.hpp>

#include "launch/context.hpp"
#include "launch/function.hpp"
#include "launch/libraries.hpp"

namespace kiln::detail {

class ProgramState;

/// Kernels of one program that are compiled together: a binary for each target, and functions for each context.
class Module {
 public:
  Module(ProgramState& program, std::vector<std::string> expressions);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  [[nodiscard]] ProgramState& program() const { return program_; }
  [[nodiscard]] const std::vector<std::string>& expressions() const { return expressions_; }

  [[nodiscard]] const Variant& first_variant() const { return first_variant_; }

  [[nodiscard]] Binary compile(const Target& target) const;

  /// Takes no lock once loaded in this context, which must be current.
  const Function& function(std::size_t index, const Context& context) { return instance(context).functions[index]; }

  /// A refusal stands until the settings change.
  [[nodiscard]] bool is_available(const Context& context) { return find(context) != nullptr || try_to_load(context); }

  [[nodiscard]] Tensor variable(std::string_view name, DType dtype, const Context& context);

 private:
  /// The kernels' signatures, and where their code is.
  struct Loaded {
    std::vector<KernelSymbol> kernels;
    const Library* library = nullptr;
  };

  struct Instance {
    Context context;
    const Library* library = nullptr;
    std::deque<Function> functions;
    std::unique_ptr<const Instance> older;
  };

  [[nodiscard]] const Instance* find(const Context& context) const {
    const Instance* candidate = newest_.load(std::memory_order_acquire);
    while (candidate != nullptr && candidate->context.id != context.id) candidate = candidate->older.get();
    return candidate;
  }

  const Instance& instance(const Context& context) {
    const Instance* found = find(context);
    return found != nullptr ? *found : load(context);
  }

  const Instance& load(const Context& context);
  bool try_to_load(const Context& context);
  const Loaded& loaded_for(const Target& target);

  ProgramState& program_;
  std::vector<std::string> expressions_;
  Variant first_variant_{*this, 0};
  std::atomic<const Instance*> newest_{nullptr};

  /// Held through a compile, so only those who need this very module wait for it.
  std::mutex loading_;
  std::map<Target, Loaded> by_target_;
  std::unique_ptr<const Instance> instances_;
  /// By GPU, the edition of the settings under which it was not available.
  std::map<int, std::uint64_t> unavailable_under_;
};

}  // namespace kiln::detail
