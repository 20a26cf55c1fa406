#include "cache/recording.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <utility>

#include "core/busy.hpp"
#include "core/fail.hpp"
#include "core/file.hpp"
#include "core/file_lock.hpp"
#include "core/immortal.hpp"
#include "core/warning.hpp"

namespace kiln::detail {
namespace {

using Json = nlohmann::json;

/// JSON holds only UTF-8, and a text must come back byte for byte. So any other becomes a list of its bytes.
Json exact(const std::string& text) try {
  std::ignore = Json(text).dump();
  return text;
} catch (const Json::type_error&) {
  return std::vector<unsigned char>{text.begin(), text.end()};
}

/// Maps each header's path to the key of its text, which is added to `texts`. Two files with equal text get
/// different suffixes after the key.
Json recorded_files(const Recipe& recipe, const std::vector<Dependency>& dependencies, const SearchPath& search_path,
                    Json& texts) {
  Json files{{"source", Json::object()}, {"absolute", Json::object()}};
  files["include_dirs"] = std::vector(recipe.include_dirs.size(), Json::object());
  const auto folder_of = [&](const HeaderPlace& place) -> Json& {
    if (place.folder >= HeaderPlace::first_include_dir)
      return files["include_dirs"][place.folder - HeaderPlace::first_include_dir];
    return files[place.folder == HeaderPlace::source_folder ? "source" : "absolute"];
  };
  std::map<std::string, std::map<std::string, std::size_t>> copies_of;
  for (const auto& [place, contents, in_toolkit] : dependencies) {
    if (in_toolkit && !place.has_toolkit_role()) folder_of(place) = "toolkit";
    if (in_toolkit || !contents) continue;
    const auto text = search_path.read(place);
    if (!text || Digest::of(*text) != *contents)
      fail<Error>("{} changed meanwhile", search_path.locate(place).string());
    const std::string key = contents->hex();
    auto& copies = copies_of[key];
    const std::size_t copy = copies.try_emplace(search_path.identity_of(place), copies.size()).first->second;
    folder_of(place)[place.path] = copy == 0 ? key : fmt::format("{}#{}", key, copy + 1);
    texts[key] = exact(*text);
  }
  return files;
}

Json describe_program(const Recipe& recipe, Json files) {
  Json program{{"source", recipe.name},
               {"text", exact(recipe.source)},
               {"options", recipe.options},
               {"files", std::move(files)}};
  for (const auto& [name, text] : recipe.headers) program["headers"][name] = exact(text);
  if (recipe.arch_specific) program["arch_specific"] = true;
  return program;
}

Json describe_op(const Recipe& recipe) {
  Json op{{"op", std::filesystem::path{recipe.name}.stem().string()}};
  for (const auto& [name, text] : recipe.headers) {
    if (name.starts_with(op_parameter_prefix)) op[name.substr(op_parameter_prefix.size())] = exact(text);
  }
  return op;
}

Json describe_choice(const RecordedChoice& recorded) {
  const auto& [target, choice] = recorded;
  return {{"target", target.name()},   {"kernel", choice.kernel},         {"gpu", choice.gpu},
          {"key", choice.key},         {"candidates", choice.candidates}, {"chosen", choice.chosen},
          {"variant", choice.variant}, {"checked", choice.was_checked},   {"nanoseconds", choice.nanoseconds}};
}

/// The program's item, which is added if need be.
Json& item_of(Json& items, const Json& program) {
  for (Json& item : items) {
    const auto is_in_item = [&](const auto& field) {
      return item.contains(field.key()) && item[field.key()] == field.value();
    };
    const auto fields = program.items();
    if (item.size() == program.size() + 1 + item.count("choices") &&
        std::all_of(fields.begin(), fields.end(), is_in_item)) {  // NOLINT(modernize-use-ranges): it is no range
      return item;
    }
  }
  items.push_back(program);
  items.back()["variants"] = Json::array();
  return items.back();
}

/// Puts the value in the list, in place of any that `is_same` finds. Returns false if that changes nothing.
template <class IsSame>
bool put(Json& list, const Json& value, const IsSame& is_same) {
  for (Json& known : list) {
    if (is_same(known)) return std::exchange(known, value) != value;
  }
  list.push_back(value);
  return true;
}

/// What one call adds.
struct Addition {
  const char* section;
  Json program;
  Json variant;
  Json texts;
  /// Null if there is none.
  Json choice;

  /// Returns false if all was there already.
  bool add_to(Json& manifest) const {
    Json& item = item_of(manifest[section], program);
    bool is_new = put(item.at("variants"), variant, [&](const Json& known) { return known == variant; });
    if (is_new && !texts.empty()) manifest["texts"].update(texts);
    if (choice.is_null()) return is_new;
    manifest["version"] = manifest_version;
    is_new |= put(item["choices"], choice, [&](const Json& known) {
      return std::ranges::all_of(std::array{"kernel", "gpu", "key", "candidates"},
                                 [&](const char* field) { return known.at(field) == choice.at(field); });
    });
    return is_new;
  }
};

/// The recording as this process last saw it, since parsing costs far more than reading.
struct LastSeen {
  std::mutex mutex;
  std::optional<Digest> contents;
  Json manifest;
};

void add_to_file(const std::filesystem::path& named, const Addition& addition) {
  static Immortal<LastSeen> instance;
  auto& [mutex, contents, manifest] = instance.value;
  const Lock lock{mutex};
  const std::filesystem::path file = std::filesystem::weakly_canonical(named);
  std::filesystem::create_directories(file.parent_path());
  const FileLock turn{file, FileLock::Mode::exclusive, std::chrono::minutes{1}, FileLock::Afterwards::keep_file};
  if (turn.outcome() == FileLock::Outcome::timed_out) fail<Error>("another process has kept it locked for a minute");
  auto text = turn.descriptor() >= 0 ? read_file(file) : std::nullopt;
  if (!text) fail<Error>("{}", why_unreadable());

  // Forgotten until the end, in case of a failure on the way.
  if (std::exchange(contents, std::nullopt) != Digest::of(*text)) {
    manifest = text->empty() ? Json{{"version", first_manifest_version}, {"recorded", true}}
                             : Json::parse(*text, nullptr, false);
  }
  // Rewriting anything else could lose what someone typed.
  if (!manifest.is_object() || manifest["recorded"] != true ||
      (manifest["version"] != first_manifest_version && manifest["version"] != manifest_version)) {
    fail<Error>("it holds something other than a recording by this release, and is left as it is");
  }
  if (addition.add_to(manifest)) {
    text = manifest.dump(1) + "\n";
    replace_file(file, *text);
  }
  contents = Digest::of(*text);
}

}  // namespace

void record(const std::filesystem::path& file, const Recipe& recipe, const std::vector<Dependency>& dependencies,
            const SearchPath& search_path, const std::optional<RecordedChoice>& choice) try {
  const bool is_op = recipe.name.starts_with(op_program_prefix);
  Json texts;
  const Json program =
      is_op ? describe_op(recipe) : describe_program(recipe, recorded_files(recipe, dependencies, search_path, texts));
  const Json variant = recipe.expressions.size() == 1 ? Json(recipe.expressions[0]) : Json(recipe.expressions);
  add_to_file(file, {is_op ? "ops" : "kernels", program, variant, texts, choice ? describe_choice(*choice) : Json{}});
} catch (const std::exception& error) {
  warn_once(std::string{"record "} + error.what(),
            fmt::format("cannot record {} in {}: {}", recipe.expressions[0], file.string(), error.what()));
}

}  // namespace kiln::detail
