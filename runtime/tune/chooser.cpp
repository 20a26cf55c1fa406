#include "tune/chooser.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/fail.hpp"
#include "core/warning.hpp"

namespace kiln::detail {
namespace {

/// The same in any order.
std::string digest_of(const std::vector<Contender>& contenders) {
  std::set<std::string> names;
  for (const Contender& contender : contenders) names.insert(to_string(contender.candidate));
  return Digest::of(ByteWriter{}.texts(names).bytes()).hex();
}

}  // namespace

Chooser::Chooser(const Variant& partial, const std::vector<Contender>& contenders, const Extents& key,
                 const TunedCall& call, const Context& context)
    : contenders_{contenders},
      call_{call},
      context_{context},
      device_{device_info(context.device)},
      question_{.kernel = partial.expression(),
                .gpu = device_.name,
                .key = to_string(key),
                .candidates = digest_of(contenders)},
      lookup_{recipe_of(partial), question_, device_.target, settings_} {}

std::optional<Decision> Chooser::recall() {
  if (auto decision = accept(lookup_.find())) return decision;
  return lookup_.can_compile() ? std::nullopt : std::optional{Decision{0, Choice::Origin::untuned}};
}

Decision Chooser::tune() {
  Decision decision{};
  lookup_.take_turn([&] {
    // Whoever had the turn before may have tuned it.
    const std::optional<Decision> stored = accept(lookup_.find_in_writable());
    decision = stored ? *stored : hold_and_store();
  });
  return decision;
}

std::optional<Decision> Chooser::accept(const std::optional<cache::StoredChoice>& stored) {
  if (!stored) return std::nullopt;
  if (call_.config.check && !stored->was_checked && lookup_.can_compile()) return std::nullopt;
  const auto chosen = std::ranges::find(contenders_, stored->chosen,
                                        [](const Contender& contender) { return to_string(contender.candidate); });
  if (chosen == contenders_.end() || !can_launch(*chosen)) return std::nullopt;
  record(*stored);
  return Decision{static_cast<std::size_t>(chosen - contenders_.begin()), Choice::Origin::stored};
}

bool Chooser::can_launch(const Contender& contender) const try {
  if (!is_available(contender.variant, context_)) return false;
  launch_in(context_, contender.variant, call_.dry_run_for(contender.candidate), call_.arguments);
  return true;
} catch (const ArgumentError&) {
  return false;
}

Decision Chooser::hold_and_store() {
  Verdict verdict = hold_contest(question_.kernel, contenders_, call_, context_);
  const Contender& winner = contenders_[verdict.winner];
  if (const Attempt& fallback = verdict.attempts.front(); !fallback.problem.empty()) {
    warn_once("default of " + question_.kernel,
              fmt::format("the default of {}, which runs where a key cannot be tuned, does not work: {}: {}",
                          question_.kernel, to_string(fallback.candidate), fallback.problem));
  }
  if (!verdict.obstacle.empty()) {
    warn_once("untuned", fmt::format("{} is not tuned, since {}", question_.kernel, verdict.obstacle));
    return {verdict.winner, Choice::Origin::untuned, std::move(verdict.attempts)};
  }
  cache::StoredChoice choice = question_;
  choice.chosen = to_string(winner.candidate);
  choice.variant = winner.variant.expression();
  choice.was_checked = static_cast<bool>(call_.config.check);
  choice.nanoseconds = static_cast<std::uint64_t>(std::llround(1000 * verdict.attempts[verdict.winner].microseconds));
  lookup_.store(choice, verdict.entry);
  record(choice);
  return {verdict.winner, Choice::Origin::tuned, std::move(verdict.attempts)};
}

void Chooser::record(const cache::StoredChoice& choice) {
  if (settings_.record.empty()) return;
  lookup_.record(choice);
  // Other keys and GPUs will go to the default.
  try {
    contenders_.front().variant.compile(device_.target);
  } catch (const Error& error) {
    warn_once("default of " + question_.kernel,
              fmt::format("the default of {} is not recorded: {}", question_.kernel, error.what()));
  }
}

}  // namespace kiln::detail
