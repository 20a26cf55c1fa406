#include <kiln/tuner.hpp>

#include <algorithm>
#include <bit>
#include <set>

#include "bench/stage.hpp"
#include "core/fail.hpp"
#include "launch/arguments.hpp"
#include "tune/chooser.hpp"
#include "tune/state.hpp"

namespace kiln {
namespace detail {
namespace {

/// Far past any grid, and safe to round up.
constexpr std::int64_t max_size = std::int64_t{1} << 60;

bool lies_within(const Dim3& size, std::int64_t least) {
  return std::min({size.x, size.y, size.z}) >= least && std::max({size.x, size.y, size.z}) <= max_size;
}

std::vector<Candidate> checked(std::vector<Candidate> given, const std::optional<Candidate>& default_candidate) {
  if (given.size() > max_candidates) fail("a tuner takes at most {} candidates", max_candidates);
  if (default_candidate) given.insert(given.begin(), *default_candidate);
  if (given.empty()) fail("a tuner needs at least one candidate");
  std::set<std::string> seen;
  std::erase_if(given, [&](const Candidate& candidate) { return !seen.insert(to_string(candidate)).second; });
  for (const Candidate& candidate : given) {
    if (!lies_within(candidate.tile, 1) || !lies_within(candidate.cluster, 1))
      fail("the candidate {} needs a tile and a cluster of 1 to 2^60 each way", to_string(candidate));
  }
  return given;
}

}  // namespace

TunerState::TunerState(Kernel tuned_kernel, std::vector<Candidate> all_candidates)
    : kernel{std::move(tuned_kernel)}, candidates{std::move(all_candidates)} {}

TunedState::TunedState(TunerState& owner, std::span<const TemplateArgument> arguments)
    : tuner{owner}, partial{owner.kernel.specialize(arguments)} {
  for (const Candidate& candidate : owner.candidates) {
    std::vector<TemplateArgument> all{arguments.begin(), arguments.end()};
    all.append_range(candidate.arguments);
    contenders.push_back({candidate, owner.kernel.specialize(all)});
  }
}

void TunedState::launch(const TunedCall& call) {
  const TunedConfig& config = call.config;
  if (!lies_within(config.size, 0))
    fail("cannot launch {}: its size must be from 0 to 2^60 each way", partial.expression());
  const ContextScope scope{config.stream, common_device(partial.expression(), call.arguments)};

  const auto bucket = [](std::int64_t size) { return std::bit_ceil(static_cast<std::uint64_t>(size)); };
  const Extents key =
      config.key.size() > 0 ? config.key : Extents{bucket(config.size.x), bucket(config.size.y), bucket(config.size.z)};
  std::array<std::int64_t, 1 + max_rank> numbers{scope.context().device};
  std::ranges::copy(key, numbers.begin() + 1);
  const Slot slot = std::span{numbers}.first(1 + key.size());

  const Contender* const* known = winners_.find(slot);
  const Contender& winner = known != nullptr ? **known : settle(slot, call, scope.context());
  launch_in(scope.context(), winner.variant, call.config_for(winner.candidate), call.arguments);
}

[[gnu::noinline]] const Contender& TunedState::settle(Slot slot, const TunedCall& call, const Context& context) {
  Chooser chooser{partial, contenders, slot.subspan(1), call, context};
  std::optional<Decision> decision = chooser.recall();
  std::unique_lock<std::recursive_mutex> timers;
  if (!decision) {
    // A later launch can do better.
    const Dim3& size = call.config.size;
    if (is_capturing(call.config.stream) || std::min({size.x, size.y, size.z}) == 0) return contenders.front();
    timers = keep_timers();
    if (const Contender* const* meanwhile = winners_.find(slot)) return **meanwhile;
    if (is_tuning_) fail("a hook cannot tune {} while it is being tuned", partial.expression());
    const std::unique_ptr<bool, void (*)(bool*)> tuning{&(is_tuning_ = true), [](bool* flag) { *flag = false; }};
    decision = chooser.tune();
  }
  const Lock lock{tuner.noting};
  const Contender& winner = contenders[decision->winner];
  if (winners_.find(slot) == nullptr) {
    tuner.choices.push_back({partial.expression(), context.device, slot.subspan(1), winner.candidate, decision->origin,
                             std::move(decision->attempts)});
  }
  return *winners_.insert(slot, &winner);
}

}  // namespace detail

void TunedVariant::launch_with(const TunedConfig& config, std::span<const Argument> arguments,
                               const TensorAt& tensor_at) const {
  state_->launch({config, arguments, tensor_at});
}

const std::string& TunedVariant::expression() const noexcept { return state_->partial.expression(); }

Tuner::Tuner(const Kernel& kernel, std::vector<Candidate> candidates, const std::optional<Candidate>& default_candidate)
    : state_{std::make_shared<detail::TunerState>(kernel, detail::checked(std::move(candidates), default_candidate))} {}

const TunedVariant& Tuner::specialize(std::span<const TemplateArgument> arguments) const {
  const detail::TunedState* found = state_->variants.find(arguments);
  return (found != nullptr ? *found : state_->variants.insert(arguments, *state_, arguments)).handle;
}

std::vector<Choice> Tuner::choices() const {
  const detail::Lock lock{state_->noting};
  return state_->choices;
}

}  // namespace kiln
