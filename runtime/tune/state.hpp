#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include <kiln/tuner.hpp>

#include "core/insert_only_map.hpp"
#include "tune/chooser.hpp"

namespace kiln::detail {

class TunerState;

/// What a TunedVariant stands for: its contenders, and which of them each GPU and key goes to.
class TunedState {
 public:
  TunedState(TunerState& owner, std::span<const TemplateArgument> arguments);
  TunedState(const TunedState&) = delete;
  TunedState& operator=(const TunedState&) = delete;

  void launch(const TunedCall& call);

  TunerState& tuner;
  /// With only its own template arguments. It is never compiled.
  const Variant& partial;
  /// The default comes first.
  std::vector<Contender> contenders;
  TunedVariant handle{*this};

 private:
  /// Whether the launch has a check, the GPU's number, then the key.
  using Slot = std::span<const std::int64_t>;
  static constexpr std::size_t key_start = 2;

  void settle_and_launch(Slot slot, const TunedCall& call, const Context& context);
  const Contender& adopt(Slot slot, Decision decision, const Context& context);

  InsertOnlyMap<std::int64_t, std::atomic<const Contender*>> winners_;
  /// Under the timers' lock.
  bool is_tuning_ = false;
};

class TunerState {
 public:
  TunerState(Kernel tuned_kernel, std::vector<Candidate> all_candidates);

  Kernel kernel;
  /// The default comes first.
  std::vector<Candidate> candidates;
  InsertOnlyMap<TemplateArgument, TunedState> variants;

  std::mutex noting;
  std::vector<Choice> choices;
};

}  // namespace kiln::detail
