#include "cache/lookup.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <limits>

#include "cache/difference.hpp"
#include "cache/layout.hpp"
#include "core/fail.hpp"
#include "core/file.hpp"
#include "cuda/driver.hpp"

namespace kiln::detail {
namespace {

int newest_loadable_major() { return driver_version().value_or(CudaVersion{std::numeric_limits<int>::max(), 0}).major; }

/// The entries for these kernel names: those of this request, or else a bounded number of others.
std::vector<std::string> relatives(const DiskCache& cache, const Request& request) {
  constexpr std::size_t most = 100;
  std::vector<std::string> files;
  const auto add = [&](const std::string& folder) {
    for (const auto& name : list_folder(folder)) {
      if (files.size() < most && target_in_entry_name(name)) files.push_back(folder + "/" + name);
    }
  };
  add(cache.root() + "/" + request_folder(request));
  const std::string outer = cache.root() + "/" + variant_folder(request);
  for (const auto& inner : files.empty() ? list_folder(outer) : std::vector<std::string>{}) {
    if (files.size() < most) add(outer + "/" + inner);
  }
  return files;
}

/// The cache's folder, with what keeps it from being searched, if anything does.
std::string describe(const DiskCache& cache, const Request& request) {
  const bool unreadable =
      ::access((cache.root() + "/" + request_folder(request)).c_str(), R_OK | X_OK) != 0 && errno != ENOENT;
  if (!unreadable && ::access(cache.root().c_str(), F_OK) == 0) return cache.root();
  return fmt::format("{} ({})", cache.root(), std::strerror(errno));
}

}  // namespace

Lookup::Lookup(Recipe recipe, const Target& gpu, const Settings& settings)
    : recipe_{std::move(recipe)}, target_{recipe_.target_on(gpu)}, settings_{settings} {
  if (settings.debug && !recipe_.records_paths()) recipe_.options.emplace_back("--generate-line-info");
  request_ = Request::of(recipe_);
}

void Lookup::keep_sources() {
  if (!settings_.debug || !writable()) return;
  const auto keep = [&](const std::string& name, std::string& text) {
    const std::string copy = source_copy_path(name, text);
    const std::string file = writable()->root() + "/" + copy;
    if (mark_as_used(file) || !writable()->store(copy, text, settings_.cache_limits).empty())
      text = attributed_to(file, text);
  };
  if (recipe_.source_folder.empty()) keep(recipe_.name, recipe_.source);
  for (auto& [name, text] : recipe_.headers) keep(name, text);
}

const std::optional<DiskCache>& Lookup::writable() {
  if (!writable_) writable_ = DiskCache::writable(settings_);
  return *writable_;
}

bool Lookup::can_compile() {
  try {
    if (!can_compile_) can_compile_ = settings_.compile != CompilePolicy::forbid && !nvrtc().file().empty();
  } catch (const UnavailableError&) {
    can_compile_ = false;
  }
  return *can_compile_;
}

const SearchPath& Lookup::search_path() {
  if (!search_path_) search_path_.emplace(recipe_, can_compile() ? nvrtc().toolkit_headers() : ToolkitHeaders{});
  return *search_path_;
}

Key Lookup::key() {
  Key key{request_, target_.name(), Toolchain::of(recipe_, nvrtc().identity()), {}};
  if (settings_.debug && writable()) key.toolchain.folders.push_back(writable()->root());
  return key;
}

std::optional<Entry> Lookup::find_usable(const DiskCache& cache) {
  return cache.find_usable(request_, target_, newest_loadable_major(), [&] -> auto& { return search_path(); });
}

std::optional<Entry> Lookup::find_in_writable() {
  if (!writable()) return std::nullopt;
  return can_compile() ? writable()->find_exact(key(), [&] -> auto& { return search_path(); })
                       : find_usable(*writable());
}

std::optional<Entry> Lookup::find() {
  std::optional<Entry> too_new;
  for (const auto& folder : settings_.cache_path) {
    auto entry = find_usable(DiskCache{folder});
    if (entry && entry->binary.nvrtc_version.major <= newest_loadable_major()) return entry;
    if (entry) too_new = std::move(entry);
  }
  auto entry = find_in_writable();
  found_in_writable_ = entry.has_value();
  // One that is too new for the driver is of use only for the error that it leads to.
  return entry || can_compile() ? std::move(entry) : std::move(too_new);
}

std::optional<Entry> Lookup::find_for_use() {
  auto entry = find();
  if (entry && found_in_writable_) mark_as_used(entry->binary.cache_file);
  return entry;
}

void Lookup::take_turn(const std::function<void()>& make) {
  if (writable()) return writable()->take_turn(key(), settings_.compile_wait, make);
  make();
}

std::vector<std::string> Lookup::differences_from(const Entry& entry, bool exact) {
  Key now = exact ? key() : Key{request_, target_.name(), entry.key.toolchain, {}};
  const auto built_for = target_in_entry_name(entry.binary.cache_file.filename());
  if (!exact && built_for && built_for->serves(target_)) now.target = entry.key.target;
  for (const Dependency& header : entry.key.dependencies) {
    if (exact || !header.in_toolkit) now.dependencies.push_back(search_path().observe(header.place));
  }
  auto reasons = differences(entry, now, [&](const HeaderPlace& place) {
    const std::string file = search_path().locate(place);
    return file.empty() || file.starts_with("/dev/null") ? describe_place(place) : file;
  });
  if (reasons.empty()) {
    reasons.push_back(entry.binary.nvrtc_version.major > newest_loadable_major()
                          ? "the compiler was NVRTC " + to_string(entry.binary.nvrtc_version) +
                                ", which is too new for the driver"
                          : "the entry " + entry.binary.cache_file.string() + " is misnamed");
  }
  return reasons;
}

std::vector<std::string> Lookup::explain_miss() {
  std::vector<std::pair<DiskCache, bool>> caches;
  for (const auto& folder : settings_.cache_path) caches.emplace_back(DiskCache{folder}, false);
  if (writable()) caches.emplace_back(*writable(), can_compile());

  std::vector<std::string> nearest;
  std::vector<std::string> searched;
  for (const auto& [cache, exact] : caches) {
    searched.push_back(describe(cache, request_));
    for (const auto& file : relatives(cache, request_)) {
      const auto entry = read_entry(file);
      auto reasons =
          entry ? differences_from(*entry, exact) : std::vector{"the entry " + file + " is damaged or unreadable"};
      if (nearest.empty() || reasons.size() < nearest.size()) nearest = std::move(reasons);
    }
  }
  if (!nearest.empty()) return nearest;
  return {searched.empty() ? "there is no cache"
                           : fmt::format("there is no entry for this variant in {}", fmt::join(searched, " or "))};
}

std::vector<std::string> reasons_for_miss(Recipe recipe, const Target& target, const Settings& settings) {
  Lookup lookup{std::move(recipe), target, settings};
  return lookup.find() ? std::vector<std::string>{} : lookup.explain_miss();
}

}  // namespace kiln::detail
