#include <kiln/settings.hpp>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <mutex>
#include <set>

#include "core/busy.hpp"
#include "core/fail.hpp"
#include "core/immortal.hpp"
#include "core/settings_edition.hpp"
#include "core/text.hpp"
#include "core/warning.hpp"

namespace kiln {
namespace {

struct State {
  std::mutex mutex;
  bool configured = false;
  std::uint64_t edition = 1;
  Settings settings;
  std::set<std::string> warned_topics;
};

State& state() {
  static detail::Immortal<State> instance;
  return instance.value;
}

bool flag_from_environment(const char* name) {
  const std::string value = detail::lower_case(detail::environment(name));
  if (value == "1" || value == "true" || value == "on" || value == "yes") return true;
  if (value.empty() || value == "0" || value == "false" || value == "off" || value == "no") return false;
  detail::fail("{} is \"{}\"; set it to 1 or 0", name, detail::environment(name));
}

CompilePolicy policy_from_environment() {
  const std::string value = detail::lower_case(detail::environment("KILN_COMPILE"));
  if (value.empty() || value == "allow") return CompilePolicy::allow;
  if (value == "warn") return CompilePolicy::warn;
  if (value == "forbid") return CompilePolicy::forbid;
  detail::fail("KILN_COMPILE is \"{}\"; set it to allow, warn or forbid", detail::environment("KILN_COMPILE"));
}

std::uint64_t size_from_environment(const char* name, std::uint64_t otherwise) try {
  const std::string value = detail::environment(name);
  return value.empty() ? otherwise : parse_size(value);
} catch (const ArgumentError& error) {
  detail::fail("{}: {}", name, error.what());
}

/// Makes paths absolute, so that a later change of directory does not move them.
Settings anchored(Settings settings) {
  const auto anchor = [](std::filesystem::path& path) {
    std::error_code no_working_folder;
    if (!path.empty() && path.is_relative()) path = std::filesystem::current_path(no_working_folder) / path;
  };
  for (auto* path : {&settings.cache_dir, &settings.record, &settings.nvrtc}) anchor(*path);
  std::ranges::for_each(settings.cache_path, anchor);
  return settings;
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
  const std::string plain = detail::replace_all(detail::lower_case(text), " ", "");
  double size = -1;
  const char* end = plain.data() + plain.size();
  std::string_view unit{std::from_chars(plain.data(), end, size, std::chars_format::fixed).ptr, end};
  if (const auto power = std::string_view{"kmgt"}.find(unit.substr(0, 1));
      !unit.empty() && power != std::string_view::npos) {
    size *= static_cast<double>(std::uint64_t{1024} << 10 * power);
    unit.remove_prefix(unit.ends_with("ib") ? 2 : 1);
  }
  const bool is_in_range = size == 0 || (size >= 1 && size < 0x1p63);
  if (!is_in_range || (!unit.empty() && unit != "b")) {
    detail::fail("\"{}\" is not a size; give one such as 5000, 800M or 1.5G, or 0 for no limit", text);
  }
  return static_cast<std::uint64_t>(size);
}

Settings Settings::from_environment() {
  const auto precompiled = detail::split(detail::environment("KILN_CACHE_PATH"), ":");
  return {.cache_dir = detail::environment("KILN_CACHE_DIR"),
          .cache_path = {precompiled.begin(), precompiled.end()},
          .cache_limits = {size_from_environment("KILN_CACHE_MAX_SIZE", CacheLimits{}.bytes),
                           size_from_environment("KILN_CACHE_MAX_ENTRIES", CacheLimits{}.entries)},
          .compile = policy_from_environment(),
          .record = detail::environment("KILN_RECORD"),
          .nvrtc = detail::environment("KILN_NVRTC"),
          .debug = flag_from_environment("KILN_DEBUG"),
          .portable = flag_from_environment("KILN_PORTABLE")};
}

Settings settings() {
  const detail::Lock lock{state().mutex};
  if (!state().configured) {
    state().settings = anchored(Settings::from_environment());
    state().configured = true;
  }
  return state().settings;
}

void configure(Settings settings) {
  const detail::Lock lock{state().mutex};
  state().settings = anchored(std::move(settings));
  state().configured = true;
  state().warned_topics.clear();
  ++state().edition;
}

std::uint64_t detail::settings_edition() {
  const Lock lock{state().mutex};
  return state().edition;
}

void detail::warn_once(const std::string& topic, const std::string& message) {
  {
    const detail::Lock lock{state().mutex};
    if (!state().warned_topics.insert(topic).second) return;
  }
  if (const auto handler = settings().on_warning) {
    handler(message);
  } else {
    std::fprintf(stderr, "kiln: warning: %s\n", message.c_str());
  }
}

}  // namespace kiln
