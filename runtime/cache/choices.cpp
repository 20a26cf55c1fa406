#include "cache/choices.hpp"

#include <algorithm>

#include "cache/cached_compile.hpp"
#include "cache/layout.hpp"
#include "cache/recording.hpp"
#include "core/busy.hpp"

namespace kiln::detail {
namespace {

Recipe asking(Recipe program, std::vector<std::string> expressions) {
  program.expressions = std::move(expressions);
  return program;
}

}  // namespace

ChoiceLookup::ChoiceLookup(const Recipe& program, const cache::StoredChoice& question, const Target& gpu,
                           const Settings& settings)
    : program_{program}, settings_{settings}, lookup_{asking(program, question_of(question)), gpu, settings} {}

std::optional<cache::StoredChoice> ChoiceLookup::find() {
  const Busy busy;
  const std::optional<Entry> entry = lookup_.find_for_use();
  return entry.and_then(&Entry::choice);
}

std::optional<cache::StoredChoice> ChoiceLookup::find_in_writable() {
  const Busy busy;
  const std::optional<Entry> entry = lookup_.find_in_writable();
  return entry.and_then(&Entry::choice);
}

bool ChoiceLookup::store(const cache::StoredChoice& choice, const Entry& winner) {
  const Busy busy;
  const auto& cache = lookup_.writable();
  // A binary that was not stored may have read headers that nobody knows of.
  if (!cache || winner.binary.cache_file.empty()) return false;
  Entry entry{lookup_.key(), {.nvrtc_version = winner.binary.nvrtc_version}, choice};
  // The winner may be precompiled, with another toolkit's headers than the next lookup will see.
  entry.key.dependencies = winner.key.dependencies;
  std::erase_if(entry.key.dependencies, [](const Dependency& header) { return header.in_toolkit; });
  return !cache->store(entry_path(entry.key), serialize(entry), settings_.cache_limits).empty();
}

void ChoiceLookup::record(const cache::StoredChoice& choice) {
  const Recipe winner = asking(program_, {choice.variant});
  const Entry entry = cached_compile(winner, lookup_.target(), settings_);
  const Busy busy;
  detail::record(settings_.record, winner, entry.key.dependencies, lookup_.search_path(),
                 RecordedChoice{lookup_.target(), choice});
}

}  // namespace kiln::detail
