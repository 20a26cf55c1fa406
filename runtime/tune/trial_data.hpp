#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "tune/stand_in.hpp"
#include "tune/tuned_call.hpp"

namespace kiln::detail {

/// What tuning's launches work on: a call's own data if it has a reset hook, or else copies of what they can write.
class TrialData {
 public:
  explicit TrialData(const TunedCall& call) : call_{call}, arguments_(std::from_range, call.arguments) {}

  /// Notes what this kernel can write. Throws if there is no telling what that is.
  void admit(const KernelSymbol& kernel);

  /// Once all kernels are admitted.
  void make_copies();

  [[nodiscard]] std::span<const Argument> arguments() const { return arguments_; }

  void note_launch() { is_changed_ = true; }

  /// Undoes the launch that was noted, if one was, and returns once that is done.
  void undo();

  /// Runs the call's check, if it has one, with the latest launch's results in the call's own tensors.
  [[nodiscard]] std::string check() const;

 private:
  const TunedCall& call_;
  std::vector<Argument> arguments_;
  /// By argument.
  std::set<std::size_t> written_;
  std::vector<StandIn> stand_ins_;
  bool is_changed_ = false;
};

}  // namespace kiln::detail
