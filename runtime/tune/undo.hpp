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

  void note_launch() { is_due_ = true; }

  /// Undoes the launch that was noted, if one was, and returns once that is done.
  void operator()();

 private:
  const TunedCall& call_;
  bool is_due_ = false;
  /// Each tensor and its copy, by argument.
  std::map<std::size_t, std::pair<Tensor, Buffer>> saved_;
};

}  // namespace kiln::detail
