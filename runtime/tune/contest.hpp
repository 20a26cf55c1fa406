#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cache/entry.hpp"
#include "launch/context.hpp"
#include "tune/tuned_call.hpp"

namespace kiln::detail {

/// A candidate, and its variant of the kernel.
struct Contender {
  const Candidate& candidate;
  Variant variant;
};

struct Verdict {
  std::size_t winner = 0;
  /// By contender.
  std::vector<Attempt> attempts{};
  /// The winner's.
  Entry entry{};
  /// Unless this is empty, nothing was timed, and the winner is merely the first that is not known to fail.
  std::string obstacle{};
};

/// Compiles, checks and times the contenders on the call's own arguments, and leaves those as they were. Throws if none
/// works. The context is current, and the caller keeps the timers.
[[nodiscard]] Verdict hold_contest(const std::string& kernel, const std::vector<Contender>& contenders,
                                   const TunedCall& call, const Context& context);

}  // namespace kiln::detail
