#include <kiln/tuner.hpp>

#include <algorithm>
#include <bit>
#include <experimental/scope>
#include <set>

#include "bench/stage.hpp"
#include "core/fail.hpp"
#include "launch/arguments.hpp"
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

void launch_with(const Contender& contender, const TunedCall& call, const Context& context) {
  launch_in(context, contender.variant, call.config_for(contender.candidate), call.arguments);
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
  std::array<std::int64_t, key_start + max_rank> numbers{config.check ? 1 : 0, scope.context().device};
  std::ranges::copy(key, numbers.begin() + key_start);
  const Slot slot = std::span{numbers}.first(key_start + key.size());

  const auto* winner = winners_.find(slot);
  if (winner == nullptr) return settle_and_launch(slot, call, scope.context());
  launch_with(*winner->load(std::memory_order_acquire), call, scope.context());
}

[[gnu::noinline]] void TunedState::settle_and_launch(Slot slot, const TunedCall& call, const Context& context) {
  const Dim3& size = call.config.size;
  if (std::min({size.x, size.y, size.z}) == 0) return;
  Chooser chooser{partial, contenders, slot.subspan(key_start), call, context};
  if (auto recalled = chooser.recall()) return launch_with(adopt(slot, std::move(*recalled), context), call, context);
  // A later launch can do better.
  if (is_capturing(call.config.stream)) return launch_with(contenders.front(), call, context);

  // Through the launch too, which another thread's hooks might otherwise undo.
  const auto timers = keep_timers();
  if (const auto* meanwhile = winners_.find(slot)) return launch_with(**meanwhile, call, context);
  if (is_tuning_) fail("a hook cannot tune {} while it is being tuned", partial.expression());
  is_tuning_ = true;
  const std::experimental::scope_exit done{[&] { is_tuning_ = false; }};
  launch_with(adopt(slot, chooser.tune(), context), call, context);
}

const Contender& TunedState::adopt(Slot slot, Decision decision, const Context& context) {
  const Lock lock{tuner.noting};
  if (const auto* meanwhile = winners_.find(slot)) return **meanwhile;
  const Contender& winner = contenders[decision.winner];
  tuner.choices.push_back({partial.expression(), context.device, slot.subspan(key_start), winner.candidate,
                           decision.origin, std::move(decision.attempts)});
  winners_.insert(slot, &winner);
  // What passed a check also serves launches that have none.
  std::vector unchecked(slot.begin(), slot.end());
  unchecked.front() = 0;
  winners_.insert(unchecked, &winner) = &winner;
  return winner;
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
