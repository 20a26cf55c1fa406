#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <kiln/settings.hpp>
#include <kiln/target.hpp>

#include "cache/disk_cache.hpp"
#include "cuda/nvrtc.hpp"

namespace kiln::detail {

/// The search for one recipe's binary through the caches that the settings name. The settings must outlive it.
class Lookup {
 public:
  Lookup(Recipe recipe, const Target& gpu, const Settings& settings);
  Lookup(const Lookup&) = delete;
  Lookup& operator=(const Lookup&) = delete;

  /// In the precompiled caches, then in the writable one. Changes nothing on disk.
  [[nodiscard]] std::optional<Entry> find();
  [[nodiscard]] std::optional<Entry> find_in_writable();

  /// As find(), and puts off the entry's eviction.
  [[nodiscard]] std::optional<Entry> find_for_use();

  /// Runs `make` while no other process runs it for this key, or once the wait is over.
  void take_turn(const std::function<void()>& make);

  /// Why find() found nothing: how the nearest entry differs.
  [[nodiscard]] std::vector<std::string> explain_miss();

  /// Under the debug setting, gives each text that exists only in memory a file, where profilers and sanitizers can
  /// find its lines, and has the recipe point there.
  void keep_sources();

  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] const Recipe& recipe() const { return recipe_; }
  [[nodiscard]] const std::optional<DiskCache>& writable();
  [[nodiscard]] const SearchPath& search_path();

  /// The key of a compile now, less its dependencies. Throws if there is no NVRTC.
  [[nodiscard]] Key key();
  [[nodiscard]] Nvrtc& nvrtc() const { return Nvrtc::find(settings_.nvrtc, target_); }

  /// Without a compiler to do better, the writable cache serves as a precompiled one does.
  [[nodiscard]] bool can_compile();

 private:
  std::optional<Entry> find_usable(const DiskCache& cache);
  std::vector<std::string> differences_from(const Entry& entry, bool exact);

  Recipe recipe_;
  Target target_;
  const Settings& settings_;
  Request request_;
  std::optional<std::optional<DiskCache>> writable_;
  std::optional<SearchPath> search_path_;
  std::optional<bool> can_compile_;
  bool found_in_writable_ = false;
};

/// Empty if there would be no miss.
[[nodiscard]] std::vector<std::string> reasons_for_miss(Recipe recipe, const Target& target, const Settings& settings);

}  // namespace kiln::detail
