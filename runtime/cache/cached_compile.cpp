#include "cache/cached_compile.hpp"

#include <atomic>
#include <chrono>

#include <kiln/cache.hpp>
#include <kiln/settings.hpp>

#include "cache/layout.hpp"
#include "cache/lookup.hpp"
#include "cache/recording.hpp"
#include "compile/compile.hpp"
#include "core/busy.hpp"
#include "core/fail.hpp"
#include "core/warning.hpp"

namespace kiln {
namespace detail {
namespace {

std::atomic<std::uint64_t> hits{0};
std::atomic<std::uint64_t> misses{0};
std::atomic<std::int64_t> compile_nanoseconds{0};

std::string describe_miss(Lookup& lookup) {
  return fmt::format("{} from {} for {} is not cached: {}", fmt::join(lookup.recipe().expressions, " and "),
                     lookup.recipe().name, lookup.target().name(), fmt::join(lookup.explain_miss(), "; "));
}

Entry compile_and_store(Lookup& lookup, const Settings& chosen) {
  ++misses;
  if (chosen.compile == CompilePolicy::warn) {
    warn_once(entry_path(lookup.key()), "compiling, since " + describe_miss(lookup));
  }
  const auto start = std::chrono::steady_clock::now();
  Compiled compiled = compile(lookup.recipe(), lookup.target(), lookup.nvrtc());
  compile_nanoseconds += std::chrono::nanoseconds{std::chrono::steady_clock::now() - start}.count();

  Entry entry{lookup.key(), std::move(compiled.binary)};
  if (!compiled.dependencies) {
    warn_once(
        "headers",
        fmt::format(
            "cannot tell which headers {} reads, so what it compiles is not cached; set KILN_NVRTC to another release",
            lookup.nvrtc().file().string()));
    return entry;
  }
  entry.key.dependencies = std::move(*compiled.dependencies);
  if (const auto& cache = lookup.writable()) {
    entry.binary.cache_file = cache->store(entry_path(entry.key), serialize(entry), chosen.cache_limits);
  }
  return entry;
}

Entry after_miss(Lookup& lookup, const Settings& chosen) {
  if (chosen.compile == CompilePolicy::forbid) {
    ++misses;
    fail<NotCachedError>("{}. Compiling is forbidden by KILN_COMPILE; add the variant with kiln precompile",
                         describe_miss(lookup));
  }
  try {
    std::ignore = lookup.nvrtc();
  } catch (const UnavailableError& error) {
    ++misses;
    fail<UnavailableError>("{}. It cannot be compiled: {}", describe_miss(lookup), error.what());
  }
  std::optional<Entry> entry;
  lookup.take_turn([&] {
    // Whoever had the turn before may have compiled it.
    entry = lookup.find_in_writable();
    if (!entry) entry = compile_and_store(lookup, chosen);
  });
  return std::move(*entry);
}

}  // namespace

Entry cached_compile(Recipe recipe, const Target& target, const Settings& chosen) {
  const Busy busy;
  const auto as_given = chosen.record.empty() ? std::nullopt : std::optional{recipe};
  Lookup lookup{std::move(recipe), target, chosen};
  lookup.keep_sources();
  auto found = lookup.find_for_use();
  Entry entry = found ? std::move(*found) : after_miss(lookup, chosen);
  if (entry.binary.from_cache) ++hits;
  if (!entry.binary.log.empty()) entry.binary.log = lookup.search_path().restore_paths(entry.binary.log);
  if (as_given) record(chosen.record, *as_given, entry.key.dependencies, lookup.search_path());
  return entry;
}

}  // namespace detail

cache::Counters cache::counters() {
  return {detail::hits, detail::misses, std::chrono::nanoseconds{detail::compile_nanoseconds}};
}

}  // namespace kiln
