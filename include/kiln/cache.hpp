#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <kiln/binary.hpp>
#include <kiln/settings.hpp>

namespace kiln::cache {

/// For this process. A variant counts once for each target, when it is first needed; hot launches do not count.
struct Counters {
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::chrono::nanoseconds compile_time{};
};

[[nodiscard]] Counters counters();

/// The folder that the settings in force write to. Throws if there is none.
[[nodiscard]] std::filesystem::path folder();

/// Which of a tuner's candidates was fastest.
struct StoredChoice {
  // The question.
  std::string kernel{};
  std::string gpu{};
  std::string key{};
  /// A hash of them all.
  std::string candidates{};

  std::string chosen{};
  /// Its variant of the kernel.
  std::string variant{};
  /// Whether it passed a check.
  bool was_checked = false;
  std::uint64_t nanoseconds = 0;

  bool operator==(const StoredChoice&) const = default;
};

struct EntryInfo {
  enum class State : std::uint8_t { whole, damaged, from_later_release };

  std::filesystem::path file;
  State state = State::damaged;
  std::uint64_t bytes = 0;
  std::chrono::system_clock::time_point last_used{};
  // The rest is known only of a whole entry.
  std::string source{};
  std::vector<std::string> kernels{};
  std::string target{};
  std::vector<std::string> options{};
  CudaVersion nvrtc_version{};
  /// If it holds that in place of a binary.
  std::optional<StoredChoice> choice{};
};

/// Reads and checks every entry, and changes nothing. Sorted by source, kernel and target.
[[nodiscard]] std::vector<EntryInfo> list(const std::filesystem::path& cache = folder());

struct Explanation {
  std::string source;
  std::vector<std::string> kernels;
  std::string target;
  /// Empty for a variant that is cached.
  std::vector<std::string> reasons;
};

/// For each variant that has several entries: how the one used last differs from the nearest other.
[[nodiscard]] std::vector<Explanation> explain(const std::filesystem::path& cache = folder());

struct Removal {
  std::uint64_t removed = 0;
  std::uint64_t removed_bytes = 0;
  std::uint64_t kept = 0;
  std::uint64_t kept_bytes = 0;
  /// Then no whole entry was removed.
  bool precompile_running = false;
};

// These two remove only files that Kiln made, and refuse a folder that KILN_CACHE_PATH lists.

/// Removes damaged entries and the leftovers of killed processes, then the least recently used beyond the limits.
Removal prune(const std::filesystem::path& cache = folder(), const CacheLimits& limits = settings().cache_limits);

Removal clear(const std::filesystem::path& cache = folder());

}  // namespace kiln::cache
