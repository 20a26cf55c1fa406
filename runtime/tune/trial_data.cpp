#include "tune/trial_data.hpp"

#include <algorithm>
#include <utility>

#include <kiln/device.hpp>

#include "core/fail.hpp"

namespace kiln::detail {
namespace {

bool can_hold_address(const Parameter& parameter) { return !parameter.dtype && parameter.size >= sizeof(void*); }

struct Region {
  std::byte* first;
  std::byte* end;
  bool is_written;
};

/// Tensors that share memory must share a copy too.
std::vector<Region> joined(std::vector<Region> regions) {
  std::ranges::sort(regions, {}, &Region::first);
  std::vector<Region> apart;
  for (const Region& next : regions) {
    if (apart.empty() || apart.back().end <= next.first) apart.push_back(next);
    apart.back().end = std::max(apart.back().end, next.end);
    apart.back().is_written |= next.is_written;
  }
  return apart;
}

}  // namespace

void TrialData::admit(const KernelSymbol& kernel) {
  if (call_.config.reset) return;
  for (std::size_t index = 0; index < kernel.parameters.size(); ++index) {
    const Parameter& parameter = kernel.parameters[index];
    const Argument& argument = arguments_[index];
    const auto refuse = [&](const char* reason) {
      fail(
          "argument {} of {} {}, so Kiln cannot try the candidates on a copy. Give a reset hook; it need do nothing if "
          "they leave the inputs as they were",
          index + 1, kernel.expression, reason);
    };
    if (parameter.is_pointer && argument.address == nullptr) continue;
    if (can_hold_address(parameter)) refuse("can hold pointers");
    if (!parameter.is_pointer || parameter.is_const) continue;
    if (argument.kind != Argument::Kind::tensor) refuse("is writable and is no tensor");
    written_.insert(index);
  }
}

void TrialData::make_copies() {
  if (written_.empty()) return;
  std::vector<Region> regions;
  for (std::size_t index = 0; index < arguments_.size(); ++index) {
    if (arguments_[index].kind != Argument::Kind::tensor) continue;
    const Tensor memory = call_.tensor_at(index).memory();
    auto* first = static_cast<std::byte*>(memory.data());
    if (memory.size() > 0) regions.push_back({first, first + memory.size(), written_.contains(index)});
  }
  for (const auto& [first, end, is_written] : joined(std::move(regions))) {
    if (is_written) stand_ins_.emplace_back(Tensor{first, DType::uint8, end - first}, bool{call_.config.check});
  }
  for (Argument& argument : arguments_) {
    if (argument.kind != Argument::Kind::tensor) continue;
    for (const StandIn& stand_in : stand_ins_) argument.address = stand_in.relocated(argument.address);
  }
}

void TrialData::undo() {
  if (!std::exchange(is_changed_, false)) return;
  synchronize();
  if (call_.config.reset) call_.config.reset(call_.config.stream);
  for (const StandIn& stand_in : stand_ins_) stand_in.refresh();
  synchronize();
}

std::string TrialData::check() const {
  if (!call_.config.check) return {};
  const auto hide = [&] { std::ranges::for_each(stand_ins_, &StandIn::hide_changes); };
  std::string fault;
  try {
    std::ranges::for_each(stand_ins_, &StandIn::show_changes);
    fault = call_.config.check();
  } catch (...) {
    hide();
    throw;
  }
  hide();
  return fault;
}

}  // namespace kiln::detail
