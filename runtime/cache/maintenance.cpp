#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <limits>
#include <map>
#include <tuple>

#include <kiln/cache.hpp>

#include "cache/budget.hpp"
#include "cache/difference.hpp"
#include "cache/disk_cache.hpp"
#include "cache/layout.hpp"
#include "core/fail.hpp"
#include "core/file.hpp"

namespace kiln::cache {
namespace {

namespace fs = std::filesystem;
using detail::fail;
using detail::OwnFile;
using detail::Walk;

/// False for the settings' own folder before anything was stored in it.
bool check_exists(const fs::path& cache, int access) {
  std::error_code ignored;
  const Settings chosen = settings();
  if (!fs::exists(cache, ignored) &&
      cache == (chosen.cache_dir.empty() ? detail::default_cache_folder() : chosen.cache_dir))
    return false;
  if (::access((cache / ".").c_str(), access | X_OK) != 0)
    fail("cannot use the cache {}: {}", cache.string(), std::strerror(errno));
  return true;
}

bool check_changeable(const fs::path& cache) {
  detail::refuse_if_read_only(cache, settings());
  return check_exists(cache, R_OK | W_OK);
}

void for_each_entry(const fs::path& cache, Walk walk, const std::function<void(const OwnFile&)>& visit) {
  if (!check_exists(cache, R_OK)) return;
  detail::for_each_own_file(cache, walk, [&](const OwnFile& file) {
    if (file.kind == OwnFile::Kind::entry) visit(file);
  });
}

std::vector<std::string> kernels_of(const detail::Entry& entry) {
  return entry.choice ? std::vector{entry.choice->kernel} : entry.key.request.expressions;
}

/// Nothing if it was evicted meanwhile.
std::optional<EntryInfo> inspect(const OwnFile& file) {
  const auto bytes = detail::read_file(file.path);
  if (!bytes && errno == ENOENT) return std::nullopt;
  if (!bytes && errno != EFBIG) fail("cannot read {}: {}", file.path, std::strerror(errno));
  EntryInfo info{.file = file.path, .bytes = file.bytes};
  info.last_used +=
      std::chrono::duration_cast<std::chrono::system_clock::duration>(std::chrono::nanoseconds{file.last_used});
  const auto entry = detail::deserialize(bytes.value_or(""));
  if (!entry || !file.path.ends_with(entry_path(entry->key))) {
    if (detail::is_from_later_release(bytes.value_or(""))) info.state = EntryInfo::State::from_later_release;
    return info;
  }
  info.state = EntryInfo::State::whole;
  info.source = entry->key.request.name;
  info.kernels = kernels_of(*entry);
  info.choice = entry->choice;
  info.target = entry->key.target;
  info.options = entry->key.request.options;
  info.nvrtc_version = entry->binary.nvrtc_version;
  return info;
}

std::optional<Explanation> explain_latest(std::vector<OwnFile> files) {
  std::ranges::sort(files, std::greater{}, &OwnFile::last_used);
  const auto latest = files.size() > 1 ? detail::read_entry(files.front().path) : std::nullopt;
  if (!latest) return std::nullopt;
  std::vector<std::string> nearest;
  for (const OwnFile& file : std::span{files}.subspan(1)) {
    const auto other = detail::read_entry(file.path);
    auto reasons = other ? differences(*other, latest->key, detail::describe_place) : std::vector<std::string>{};
    if (!reasons.empty() && (nearest.empty() || reasons.size() < nearest.size())) nearest = std::move(reasons);
  }
  if (nearest.empty()) return std::nullopt;
  return Explanation{latest->key.request.name, kernels_of(*latest), latest->key.target, nearest};
}

Removal shrink(const fs::path& cache, std::uint64_t bytes, std::uint64_t entries) {
  const Removal removal = detail::Budget{cache}.shrink_to(bytes, entries);
  if (removal.kept == 0) detail::Budget::forget(cache);
  return removal;
}

}  // namespace

fs::path folder() {
  fs::path chosen = settings().cache_dir;
  if (chosen.empty()) chosen = detail::default_cache_folder();
  if (chosen.empty()) fail<UnavailableError>("{}; set KILN_CACHE_DIR", detail::distrust_of(chosen));
  return chosen;
}

std::vector<EntryInfo> list(const fs::path& cache) {
  std::vector<EntryInfo> entries;
  for_each_entry(cache, Walk::to_inspect, [&](const OwnFile& file) {
    if (auto info = inspect(file)) entries.push_back(std::move(*info));
  });
  std::ranges::sort(entries, {},
                    [](const EntryInfo& info) { return std::tie(info.source, info.kernels, info.target, info.file); });
  return entries;
}

std::vector<Explanation> explain(const fs::path& cache) {
  std::map<fs::path, std::vector<OwnFile>> by_variant;
  for_each_entry(cache, Walk::to_inspect, [&](const OwnFile& file) {
    by_variant[fs::path{file.path}.parent_path().parent_path()].push_back(file);
  });
  std::vector<Explanation> explanations;
  for (auto& [variant, files] : by_variant) {
    if (auto explanation = explain_latest(std::move(files))) explanations.push_back(std::move(*explanation));
  }
  std::ranges::sort(explanations, {}, [](const Explanation& item) { return std::tie(item.source, item.kernels); });
  return explanations;
}

Removal prune(const fs::path& cache, const CacheLimits& limits) {
  if (!check_changeable(cache)) return {};
  Removal damaged;
  for_each_entry(cache, Walk::to_remove, [&](const OwnFile& file) {
    const auto info = inspect(file);
    if (!info || info->state != EntryInfo::State::damaged || ::unlink(file.path.c_str()) != 0) return;
    detail::remove_empty_folders(file.path);
    ++damaged.removed;
    damaged.removed_bytes += file.bytes;
  });
  const auto most = [](std::uint64_t limit) { return limit != 0 ? limit : std::numeric_limits<std::uint64_t>::max(); };
  Removal removal = shrink(cache, most(limits.bytes), most(limits.entries));
  removal.removed += damaged.removed;
  removal.removed_bytes += damaged.removed_bytes;
  return removal;
}

Removal clear(const fs::path& cache) { return check_changeable(cache) ? shrink(cache, 0, 0) : Removal{}; }

}  // namespace kiln::cache
