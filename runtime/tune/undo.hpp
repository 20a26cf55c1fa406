#pragma once

#include <cstddef>
#include <map>
#include <utility>

#include <kiln/buffer.hpp>

#include "tune/tuned_call.hpp"

namespace kiln::detail {

/// Puts back what a call's launches change: by its reset hook, or else from copies of its tensors.
class Undo {
 public:
  explicit Undo(const TunedCall& call) : call_{call} {}

  /// Copies what this kernel can write. Throws if there is no telling what that is.
  void prepare_for(const KernelSymbol& kernel);

  /// Returns once it is done.
  void operator()() const;

 private:
  const TunedCall& call_;
  /// Each tensor and its copy, by argument.
  std::map<std::size_t, std::pair<Tensor, Buffer>> saved_;
};

}  // namespace kiln::detail
