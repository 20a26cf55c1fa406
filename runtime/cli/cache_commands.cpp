#include <fmt/chrono.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include <kiln/cache.hpp>
#include <kiln/error.hpp>

#include "cli/commands.hpp"

namespace kiln::cli {
namespace {

using Json = nlohmann::ordered_json;
using State = cache::EntryInfo::State;

std::filesystem::path folder_of(const Arguments& arguments) {
  return arguments.cache.empty() ? cache::folder() : std::filesystem::path{arguments.cache};
}

const char* name_of(State state) {
  return state == State::whole ? "whole" : state == State::damaged ? "damaged" : "from a later release";
}

std::string last_use(const cache::EntryInfo& entry) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::chrono::system_clock::to_time_t(entry.last_used)));
}

std::string nvrtc_version(const cache::EntryInfo& entry) {
  return fmt::format("{}.{}", entry.nvrtc_version.major, entry.nvrtc_version.minor);
}

Json to_json(const cache::EntryInfo& entry) {
  Json json{{"file", entry.file.string()},
            {"state", name_of(entry.state)},
            {"bytes", entry.bytes},
            {"last_used", last_use(entry)}};
  if (entry.state == State::whole) {
    json.update({{"source", entry.source},
                 {"kernels", entry.kernels},
                 {"target", entry.target},
                 {"options", entry.options},
                 {"nvrtc", nvrtc_version(entry)}});
  }
  if (const auto& choice = entry.choice) {
    json["choice"] = {{"gpu", choice->gpu},
                      {"key", choice->key},
                      {"chosen", choice->chosen},
                      {"checked", choice->was_checked},
                      {"nanoseconds", choice->nanoseconds}};
  }
  return json;
}

std::string describe(const cache::StoredChoice& choice) {
  return fmt::format(" with key {} on {} goes to {}", choice.key, choice.gpu, choice.chosen);
}

int report(const cache::Removal& removal, const Arguments& arguments) {
  if (removal.precompile_running) throw Error{"a precompile is writing to this cache; try again when it has finished"};
  if (arguments.json) {
    print_json({{"removed", removal.removed},
                {"removed_bytes", removal.removed_bytes},
                {"kept", removal.kept},
                {"kept_bytes", removal.kept_bytes}});
  } else {
    fmt::print("removed {} entries ({} bytes); {} are left ({} bytes)\n", removal.removed, removal.removed_bytes,
               removal.kept, removal.kept_bytes);
  }
  return success;
}

}  // namespace

void use_cache_argument(const Arguments& arguments) {
  Settings chosen = settings();
  if (!arguments.cache.empty()) chosen.cache_dir = arguments.cache;
  configure(chosen);
}

int run_list(const Arguments& arguments) {
  const auto entries = cache::list(folder_of(arguments));
  if (arguments.json) {
    Json all = Json::array();
    for (const auto& entry : entries) all.push_back(to_json(entry));
    print_json(all);
    return success;
  }
  std::uint64_t bytes = 0;
  for (const auto& entry : entries) {
    bytes += entry.bytes;
    const std::string what = entry.state == State::whole
                                 ? fmt::format("{:7} NVRTC {}  {}  {}", entry.target, nvrtc_version(entry),
                                               entry.source, fmt::join(entry.kernels, " and "))
                                 : fmt::format("{}: {}", name_of(entry.state), entry.file.string());
    fmt::print("{} {:8}  {}{}\n", last_use(entry), entry.bytes, what, entry.choice.transform(describe).value_or(""));
  }
  fmt::print("{} entries, {} bytes, in {}\n", entries.size(), bytes, folder_of(arguments).string());
  return success;
}

int run_verify(const Arguments& arguments) {
  const auto entries = cache::list(folder_of(arguments));
  std::vector<std::string> damaged;
  for (const auto& entry : entries) {
    if (entry.state == State::damaged) damaged.push_back(entry.file);
  }
  if (arguments.json) {
    print_json({{"entries", entries.size()}, {"damaged", damaged}});
  } else {
    for (const auto& file : damaged) fmt::print("damaged: {}\n", file);
    fmt::print("{} entries, {} damaged{}\n", entries.size(), damaged.size(),
               damaged.empty() ? "" : "; kiln cache prune removes those");
  }
  return damaged.empty() ? success : failure;
}

int run_prune(const Arguments& arguments) {
  CacheLimits limits = settings().cache_limits;
  if (!arguments.max_size.empty()) limits.bytes = parse_size(arguments.max_size);
  if (!arguments.max_entries.empty()) limits.entries = parse_size(arguments.max_entries);
  return report(cache::prune(folder_of(arguments), limits), arguments);
}

int run_clear(const Arguments& arguments) { return report(cache::clear(folder_of(arguments)), arguments); }

int run_explain(const Arguments& arguments) {
  const bool from_history = arguments.manifests.empty() && !arguments.all_ops;
  if (!from_history) use_cache_argument(arguments);
  auto explanations = from_history ? cache::explain(folder_of(arguments)) : explain(arguments.selection());
  const std::size_t hits = std::erase_if(explanations, [](const auto& item) { return item.reasons.empty(); });
  if (arguments.json) {
    Json all = Json::array();
    for (const auto& [source, kernels, target, reasons] : explanations) {
      all.push_back({{"source", source}, {"kernels", kernels}, {"target", target}, {"reasons", reasons}});
    }
    print_json(all);
    return success;
  }
  for (const auto& [source, kernels, target, reasons] : explanations) {
    fmt::print("{} from {} for {}:\n  {}\n", fmt::join(kernels, " and "), source, target, fmt::join(reasons, "\n  "));
  }
  if (from_history) fmt::print("{} variants were compiled more than once\n", explanations.size());
  if (!from_history) fmt::print("{} variants would miss, and {} would hit\n", explanations.size(), hits);
  return success;
}

}  // namespace kiln::cli
