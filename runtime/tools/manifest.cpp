#include "tools/manifest.hpp"

#include <set>

#include <kiln/ops/catalog.hpp>
#include <kiln/precompile.hpp>

#include "cache/recording.hpp"
#include "core/file.hpp"
#include "core/json_place.hpp"
#include "launch/program_state.hpp"
#include "ops/common.hpp"

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

DType read_dtype(const JsonPlace& value) {
  const std::string name = value.text();
  return value.blame([&] { return parse_dtype(name); });
}

bool read_flag(const JsonPlace& value) {
  value.expect(value.json().is_boolean(), "true or false");
  return value.json().get<bool>();
}

TemplateArgument read_argument(const JsonPlace& value) {
  const Json& json = value.json();
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_unsigned()) return json.get<std::uint64_t>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  value.expect(json.is_string(), "a dtype's name, an integer, true or false");
  return read_dtype(value);
}

/// A string, or the list of bytes that stands for a text which is not UTF-8.
std::string read_text(const JsonPlace& value) {
  if (!value.json().is_array()) return value.text();
  std::string text;
  for (const Json& byte : value.json()) {
    value.expect(byte.is_number_unsigned() && byte <= 255, "a string or a list of bytes");
    text += static_cast<char>(byte.get<unsigned>());
  }
  return text;
}

std::map<std::string, std::string> read_texts(const std::optional<JsonPlace>& object) {
  std::map<std::string, std::string> texts;
  if (!object) return texts;
  for (const auto& [name, value] : object->members()) texts[name] = read_text(value);
  return texts;
}

void read_recorded_files(const JsonPlace& files, const JsonPlace& manifest, Recipe& recipe) {
  files.allow_only({"source", "include_dirs", "absolute"});
  HeaderFiles& all = recipe.files.emplace();
  const auto add = [&](std::size_t folder, const std::optional<JsonPlace>& object) {
    for (const auto& [path, identity] : read_texts(object)) {
      const std::string key = identity.substr(0, identity.find('#'));
      all[{static_cast<std::uint32_t>(folder), path}] = {identity, read_text(manifest.at("texts").at(key))};
    }
  };
  add(HeaderPlace::file_system_root, files.find("absolute"));
  add(HeaderPlace::source_folder, files.find("source"));
  for (const JsonPlace& folder : files.items_at("include_dirs")) {
    const bool is_toolkit = folder.json() == "toolkit";
    if (!is_toolkit) add(HeaderPlace::first_include_dir + recipe.include_dirs.size(), folder);
    recipe.include_dirs.emplace_back(is_toolkit ? recorded_toolkit_folder
                                                : fmt::format("/recorded/include{}", recipe.include_dirs.size() + 1));
  }
}

/// All of a recipe but its expressions.
Recipe read_program(const JsonPlace& item, const JsonPlace& manifest, const fs::path& base, const Headers& for_files) {
  Recipe recipe;
  const JsonPlace source = item.at("source");
  recipe.name = source.text();
  if (const auto text = item.find("text")) {
    recipe.source = read_text(*text);
  } else {
    const fs::path file = base / recipe.name;
    auto contents = read_file(file);
    if (!contents) source.refuse(fmt::format("cannot read {}: {}", file.string(), why_unreadable()));
    recipe = {file.filename(), std::move(*contents), file.parent_path(), for_files, {}, {}, {}};
  }
  for (auto& [name, text] : read_texts(item.find("headers"))) recipe.headers[name] = std::move(text);
  for (const JsonPlace& option : item.items_at("options")) recipe.options.push_back(option.text());
  for (const JsonPlace& folder : item.items_at("include_dirs")) recipe.include_dirs.emplace_back(folder.text());
  if (const auto specific = item.find("arch_specific")) recipe.arch_specific = read_flag(*specific);
  if (const auto files = item.find("files")) {
    if (!recipe.include_dirs.empty()) item.refuse(R"(give "files" or "include_dirs", not both)");
    read_recorded_files(*files, manifest, recipe);
  }
  return item.blame([&] { return prepare(std::move(recipe), base); });
}

using Expressions = std::function<std::vector<std::string>(std::uint64_t index)>;

std::pair<std::uint64_t, Expressions> read_product(const JsonPlace& item) {
  std::vector<std::vector<TemplateArgument>> lists;
  std::uint64_t count = 1;
  for (const JsonPlace& list : item.items_at("args")) {
    auto& choices = lists.emplace_back();
    for (const JsonPlace& choice : list.one_or_more()) choices.push_back(read_argument(choice));
    count *= choices.size();
    if (count > max_precompile_variants) {
      item.at("args").refuse(
          fmt::format("the product is more than {} variants, which is the limit", max_precompile_variants));
    }
  }
  return {count, [name = item.at("name").text(), lists](std::uint64_t index) {
            std::vector<TemplateArgument> arguments;
            for (const auto& choices : lists) {
              arguments.push_back(choices[index % choices.size()]);
              index /= choices.size();
            }
            return std::vector{kernel_expression(name, arguments)};
          }};
}

std::pair<std::uint64_t, Expressions> read_listed(const JsonPlace& item) {
  if (item.find("name") || item.find("args")) item.refuse(R"(give "variants", or "name" and "args", not both)");
  std::vector<std::vector<std::string>> variants;
  for (const JsonPlace& variant : item.items_at("variants")) {
    auto& together = variants.emplace_back();
    for (const JsonPlace& expression : variant.one_or_more()) together.push_back(expression.text());
  }
  return {variants.size(), [variants](std::uint64_t index) { return variants[index]; }};
}

RecordedChoice read_tuned(const JsonPlace& value, const JsonPlace& item) {
  value.allow_only({"target", "kernel", "gpu", "key", "candidates", "chosen", "variant", "checked", "nanoseconds"});
  const auto text = [&](const char* key) { return value.at(key).text(); };
  const JsonPlace time = value.at("nanoseconds");
  time.expect(time.json().is_number_unsigned(), "an integer that is not negative");
  if (!std::ranges::contains(item.items_at("variants"), value.at("variant").json(), &JsonPlace::json))
    value.at("variant").refuse(R"(it is not among the kernel's "variants")");
  const std::string target = text("target");
  return {value.at("target").blame([&] { return Target{target}; }),
          {text("kernel"), text("gpu"), text("key"), text("candidates"), text("chosen"), text("variant"),
           read_flag(value.at("checked")), time.json().get<std::uint64_t>()}};
}

VariantGroup read_kernel(const JsonPlace& item, const JsonPlace& manifest, const fs::path& base,
                         const Headers& for_files) {
  item.allow_only({"source", "name", "args", "options", "include_dirs", "headers", "arch_specific", "text", "files",
                   "variants", "choices"});
  auto [count, expressions] = item.find("variants") ? read_listed(item) : read_product(item);
  VariantGroup group{count, [program = read_program(item, manifest, base, for_files),
                             expressions_at = std::move(expressions)](std::uint64_t index) {
                       Recipe recipe = program;
                       recipe.expressions = expressions_at(index);
                       return recipe;
                     }};
  for (const JsonPlace& choice : item.items_at("choices")) group.choices.push_back(read_tuned(choice, item));
  return group;
}

VariantGroup group_of(const std::vector<Variant>& variants) {
  return {variants.size(), [variants](std::uint64_t index) { return recipe_of(variants[index]); }};
}

ops::Choices read_choices(const JsonPlace& item, const ops::Op& op) {
  ops::Choices choices;
  for (const auto& [key, values] : item.members()) {
    if (key == "op" || key == "variants") continue;
    if (std::ranges::contains(op.text_parameters, key)) {
      choices.texts[key] = read_text(values);
      continue;
    }
    for (const JsonPlace& value : values.one_or_more()) {
      if (std::ranges::contains(op.dtype_parameters, key)) {
        choices.dtypes[key].push_back(read_dtype(value));
      } else {
        value.expect(value.json().is_number_integer(), "an integer");
        choices.integers[key].push_back(value.json().get<std::int64_t>());
      }
    }
  }
  return choices;
}

VariantGroup read_op(const JsonPlace& item, bool is_recorded) {
  const std::vector<ops::Op> catalog = ops::catalog();
  const JsonPlace name = item.at("op");
  const auto op = std::ranges::find(catalog, name.text(), &ops::Op::name);
  if (op == catalog.end()) {
    std::vector<std::string> names;
    for (const ops::Op& known : catalog) names.push_back(known.name);
    name.refuse(fmt::format("unknown op \"{}\"; the ops are {}", name.text(), fmt::join(names, ", ")));
  }
  std::vector<std::string> keys{"op", "variants"};
  keys.append_range(op->integer_parameters);
  keys.append_range(op->dtype_parameters);
  keys.append_range(op->text_parameters);
  item.allow_only(keys);
  const ops::Choices choices = read_choices(item, *op);
  const std::vector<Variant> all = item.blame([&] { return op->variants(choices); });

  std::vector<Variant> chosen;
  bool needs_all = item.items_at("variants").empty();
  for (const JsonPlace& expression : item.items_at("variants")) {
    const auto listed = std::ranges::find(all, expression.text(), &Variant::expression);
    std::optional<Variant> variant = listed != all.end() ? std::optional{*listed} : std::nullopt;
    if (!variant && op->variant_named) variant = op->variant_named(choices, expression.text());
    if (!variant && !is_recorded) expression.refuse("the op has no such variant");
    // It is from a release whose kernels were others, and there is no telling which of these replaced it.
    needs_all |= !variant;
    if (!variant) continue;
    chosen.push_back(*variant);
    if (is_recorded && op->alternatives) chosen.append_range(op->alternatives(choices, *variant));
  }
  if (needs_all) chosen.append_range(all);
  VariantGroup group = group_of(without_repeats(chosen));
  if (op->explain) group.explain = std::bind_front(op->explain, choices);
  return group;
}

}  // namespace

std::vector<VariantGroup> read_manifest(const fs::path& file, const Headers& for_files) {
  const Json json = read_json(file, "manifest");
  const JsonPlace manifest{json, file};
  if (const auto version = manifest.find("version")) {
    version->expect(version->json().is_number_unsigned() && version->json() >= 1, "a positive integer");
    if (version->json() > manifest_version)
      version->refuse(fmt::format("this release reads up to version {}; update Kiln", manifest_version));
  }
  manifest.allow_only({"version", "kernels", "ops", "recorded", "texts"});
  std::vector<VariantGroup> groups;
  for (const JsonPlace& item : manifest.items_at("kernels"))
    groups.push_back(read_kernel(item, manifest, fs::absolute(file).parent_path(), for_files));
  for (const JsonPlace& item : manifest.items_at("ops"))
    groups.push_back(read_op(item, manifest.find("recorded").has_value()));
  return groups;
}

std::vector<VariantGroup> all_op_variants() {
  std::vector<VariantGroup> groups;
  for (const ops::Op& op : ops::catalog()) groups.push_back(group_of(op.variants({})));
  return groups;
}

}  // namespace kiln::detail
