#include "tune/undo.hpp"

#include <kiln/bench/data.hpp>
#include <kiln/device.hpp>

#include "core/fail.hpp"

namespace kiln::detail {
namespace {

bool can_hold_address(const Parameter& parameter) { return !parameter.dtype && parameter.size >= sizeof(void*); }

}  // namespace

void Undo::prepare_for(const KernelSymbol& kernel) {
  if (call_.config.reset) return;
  for (std::size_t index = 0; index < kernel.parameters.size(); ++index) {
    const Parameter& parameter = kernel.parameters[index];
    const Argument& argument = call_.arguments[index];
    const auto refuse = [&](const char* reason) {
      fail(
          "argument {} of {} {}, so Kiln cannot undo the launches that tuning makes. Give a reset hook; it need do "
          "nothing if they leave the inputs as they were",
          index + 1, kernel.expression, reason);
    };
    if (parameter.is_pointer && argument.address == nullptr) continue;
    if (can_hold_address(parameter)) refuse("can hold pointers");
    if (!parameter.is_pointer || parameter.is_const || saved_.contains(index)) continue;
    if (argument.kind != Argument::Kind::tensor) refuse("is writable and is no tensor");
    const Tensor tensor = call_.tensor_at(index);
    saved_.try_emplace(index, tensor, bench::contiguous_copy(tensor));
  }
}

void Undo::operator()() {
  if (!std::exchange(is_due_, false)) return;
  synchronize();
  if (call_.config.reset) call_.config.reset(call_.config.stream);
  for (const auto& [index, saved] : saved_) bench::copy(saved.first, saved.second);
  synchronize();
}

}  // namespace kiln::detail
