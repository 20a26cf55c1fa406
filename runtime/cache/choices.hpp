#pragma once

#include <functional>
#include <optional>

#include <kiln/cache.hpp>

#include "cache/lookup.hpp"

namespace kiln::detail {

/// The caches' entry for one question of a tuner: which candidate is best for this kernel, GPU model and key.
class ChoiceLookup {
 public:
  /// Of the recipe, the program counts; of the choice, the fields that pose the question. The settings must outlive it.
  ChoiceLookup(const Recipe& program, const cache::StoredChoice& question, const Target& gpu, const Settings& settings);

  /// In the precompiled caches, then in the writable one.
  [[nodiscard]] std::optional<cache::StoredChoice> find();
  [[nodiscard]] std::optional<cache::StoredChoice> find_in_writable();

  [[nodiscard]] bool can_compile() { return lookup_.can_compile(); }
  void take_turn(const std::function<void()>& tune) { lookup_.take_turn(tune); }

  /// `winner` is the chosen variant's entry. Returns whether the choice is on disk.
  bool store(const cache::StoredChoice& choice, const Entry& winner);

  /// Adds the choice and its variant to the recording that the settings name.
  void record(const cache::StoredChoice& choice);

 private:
  Recipe program_;
  const Settings& settings_;
  Lookup lookup_;
};

}  // namespace kiln::detail
