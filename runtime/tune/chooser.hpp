#pragma once

#include <optional>
#include <vector>

#include <kiln/device.hpp>

#include "cache/choices.hpp"
#include "tune/contest.hpp"

namespace kiln::detail {

struct Decision {
  std::size_t winner;
  Choice::Origin origin;
  std::vector<Attempt> attempts{};
};

/// Finds the contender for one key on the current GPU, and keeps the caches and the recording in step.
class Chooser {
 public:
  /// `partial` is the kernel with the template arguments that the contenders share.
  Chooser(const Variant& partial, const std::vector<Contender>& contenders, const Extents& key, const TunedCall& call,
          const Context& context);

  /// What a cache holds, or the default where nothing can be compiled. Nothing if it takes tuning.
  [[nodiscard]] std::optional<Decision> recall();

  /// The caller keeps the timers.
  [[nodiscard]] Decision tune();

 private:
  std::optional<Decision> accept(const std::optional<cache::StoredChoice>& stored);
  [[nodiscard]] bool can_launch(const Contender& contender) const;
  Decision hold_and_store();
  void record(const cache::StoredChoice& choice);

  const std::vector<Contender>& contenders_;
  const TunedCall& call_;
  const Context& context_;
  const DeviceInfo& device_;
  Settings settings_ = settings();
  cache::StoredChoice question_;
  ChoiceLookup lookup_;
};

}  // namespace kiln::detail
