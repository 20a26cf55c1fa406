#include "tune/stand_in.hpp"

#include <kiln/bench/data.hpp>
#include <kiln/device.hpp>
#include <kiln/program.hpp>

#include "core/immortal.hpp"
#include "embedded/tune/copy_changes.cu.hpp"

namespace kiln::detail {
namespace {

/// A kernel may depend on its tensors' alignment, and its speed does.
constexpr std::int64_t kept_alignment = 4096;

std::int64_t distance(const void* from, const void* to) {
  return reinterpret_cast<std::intptr_t>(to) - reinterpret_cast<std::intptr_t>(from);
}

Kernel copy_changes() {
  static const Immortal<Program> program{"kiln/tune/copy_changes.cu", std::string{embedded::tune_copy_changes_cu}};
  return program.value.kernel("kiln_copy_changes");
}

}  // namespace

StandIn::StandIn(const Tensor& original, bool can_show_changes)
    : original_{original},
      room_{DType::uint8, original.size() + kept_alignment},
      copy_{room_.as_strided(original.size(), 1, distance(room_.data(), original.data()) & (kept_alignment - 1))} {
  if (can_show_changes) snapshot_ = bench::contiguous_copy(original);
  refresh();
}

void StandIn::load_kernel() { copy_changes()().load(); }

const void* StandIn::relocated(const void* address) const {
  const std::int64_t offset = distance(original_.data(), address);
  return offset >= 0 && offset < original_.size() ? static_cast<const std::byte*>(copy_.data()) + offset : address;
}

void StandIn::refresh() const { bench::copy(copy_, snapshot_ ? *snapshot_ : original_); }

void StandIn::copy_changes_from(const Tensor& source) const {
  constexpr int block = 1024;
  synchronize();
  copy_changes().launch({.grid = ceil_div(copy_.size(), block), .block = block}, original_, source, *snapshot_, copy_,
                        copy_.size());
  synchronize();
}

}  // namespace kiln::detail
