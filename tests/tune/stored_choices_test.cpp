#include <nlohmann/json.hpp>

#include "cache/choices.hpp"
#include "core/file.hpp"
#include "support/sample.hpp"
#include "support/tuning.hpp"

namespace kiln::test {
namespace {

using Origin = Choice::Origin;

std::vector<cache::EntryInfo> choices_in(const fs::path& folder) {
  auto entries = cache::list(folder);
  std::erase_if(entries, [](const auto& entry) { return !entry.choice; });
  return entries;
}

}  // namespace

TEST_CASE_FIXTURE(Tuning, "a later process tunes and compiles nothing") {
  CHECK(choose().origin == Origin::tuned);
  const auto misses = cache::counters().misses;
  launches = 0;
  std::ranges::reverse(candidates);
  CHECK(choose().origin == Origin::stored);
  CHECK(launches == 1);
  CHECK(block == 128);
  CHECK(cache::counters().misses == misses);

  const auto entries = choices_in(cache);
  REQUIRE(entries.size() == 1);
  CHECK(entries[0].kernels == std::vector<std::string>{"twice<float>"});
  CHECK(entries[0].choice->chosen == "<2> block 128 tile 256");
  CHECK(entries[0].choice->nanoseconds == 10'000);
}

TEST_CASE_FIXTURE(Tuning, "a choice stands only for its source, headers, options, candidates and GPU model") {
  write("inc/h.h", "");
  source = "#include <h.h>\n" + source;
  options.include_dirs = {root / "inc"};
  candidates.resize(2);
  std::ignore = choose();
  SUBCASE("source") { source += '\n'; }
  SUBCASE("header") { write("inc/h.h", "// edited"); }
  SUBCASE("options") { options.options = {"-DA"}; }
  SUBCASE("candidates") { candidates[0].tile = 33; }
  SUBCASE("GPU") { fake::set_context(fake::create_context(1)); }
  CHECK(choose().origin == Origin::tuned);
  CHECK(choose().origin == Origin::stored);
}

TEST_CASE_FIXTURE(Tuning, "a choice that passed no check does not serve a launch that has one") {
  std::ignore = choose();
  const TunedConfig checked{.size = 1000, .check = [&] { return block == 128 ? "wrong" : ""; }};
  CHECK(choose(checked).candidate.block == 64);
  CHECK(choose(checked).origin == Origin::stored);
  CHECK(choose().candidate.block == 64);

  const Tuner tuner = new_tuner();
  const Buffer x{std::vector{1.0F}};
  tuner(x.dtype()).launch({}, x);
  CHECK(block == 128);
  tuner(x.dtype()).launch({.check = checked.check}, x);
  tuner(x.dtype()).launch({}, x);
  CHECK(block == 64);
}

TEST_CASE_FIXTURE(Tuning, "a choice that no longer fits the launch is tuned again") {
  std::ignore = choose();
  const auto shared = [](const Candidate& candidate) { return 3000 * candidate.block.x; };
  CHECK(choose({.size = 1000, .shared_bytes = shared}).candidate.block == 64);
}

TEST_CASE_FIXTURE(Tuning, "a damaged choice is listed as such, and tuned again") {
  std::ignore = choose();
  const fs::path file = choices_in(cache).at(0).file;
  fs::resize_file(file, fs::file_size(file) - 1);
  CHECK(std::ranges::count(cache::list(), cache::EntryInfo::State::damaged, &cache::EntryInfo::state) == 1);
  CHECK(choose().origin == Origin::tuned);
  CHECK(choose().origin == Origin::stored);
  std::ignore = cache::clear();
  CHECK(cache_files().empty());
}

TEST_CASE_FIXTURE(Tuning, "tuning works without a cache that can be written") {
  change_settings([&](Settings& chosen) { chosen.cache_dir = write("file", "") / "cache"; });
  CHECK(choose().candidate.block == 128);
  CHECK(warnings.size() == 1);
}

TEST_CASE_FIXTURE(Sandbox, "of the processes that ask one question at once, one tunes") {
  const Variant variant = Program{"twice.cu", doubling_source}.kernel("twice")(DType::float32, 1);
  const cache::StoredChoice choice{.kernel = "twice<float>", .chosen = "<1> block 32"};
  const detail::Entry winner{.key = {}, .binary = variant.compile("sm_90")};
  in_forked_processes(4, [&](int process) {
    const Settings chosen = settings();
    detail::ChoiceLookup lookup{detail::recipe_of(variant), choice, "sm_90", chosen};
    lookup.take_turn([&] {
      if (lookup.find_in_writable()) return;
      write("tuned/" + std::to_string(process), "");
      lookup.store(choice, winner);
    });
    return lookup.find() == choice;
  });
  CHECK(std::ranges::distance(fs::directory_iterator{root / "tuned"}) == 1);
}

TEST_CASE_FIXTURE(Tuning, "a choice is recorded and shipped with its winner and the default") {
  const fs::path manifest = root / "kernels.json";
  write("inc/h.h", "");
  source = "#include <h.h>\n" + source;
  options.include_dirs = {root / "inc"};
  SUBCASE("as it is tuned") {}
  SUBCASE("from the cache") { std::ignore = choose(); }
  change_settings([&](Settings& chosen) { chosen.record = manifest; });
  std::ignore = choose();
  const auto once = detail::read_file(manifest);
  std::ignore = choose();
  CHECK(detail::read_file(manifest) == once);
  CHECK_FALSE(once->contains("twice<float, 4>"));

  CHECK(precompile({{manifest}, false, {"sm_75", "sm_90"}}, {.cache = root / "shipped"}).failed == 0);
  CHECK(choices_in(root / "shipped").size() == 1);
  use_only_shipped(root / "shipped");
  launches = 0;
  CHECK(choose().origin == Origin::stored);
  CHECK(block == 128);
  CHECK(choose({.size = 5}).origin == Origin::untuned);
  CHECK(block == 32);
  fake::set_context(fake::create_context(1));
  CHECK(choose().origin == Origin::untuned);
  CHECK(launches == 3);
}

TEST_CASE_FIXTURE(Tuning, "choices of format version 2 open whole") {
  const auto entry = detail::read_entry(KILN_TEST_DATA "/tune/choice_v2.kiln");
  REQUIRE(entry);
  REQUIRE(
      precompile({{KILN_TEST_DATA "/tune/recording_v2.json"}, false, {"sm_90"}}, {.cache = root / "shipped"}).failed ==
      0);
  CHECK(entry->choice == choices_in(root / "shipped").at(0).choice);
  use_only_shipped(root / "shipped");
  CHECK(choose().candidate.block == 128);
}

TEST_CASE_FIXTURE(Sandbox, "a mistake in a manifest's choice is named") {
  auto manifest = nlohmann::json::parse(*detail::read_file(KILN_TEST_DATA "/tune/recording_v2.json"));
  manifest["kernels"][0]["choices"][0]["variant"] = "twice<float, 9>";
  check_throws<ArgumentError>([&] { return precompile({{write("m.json", manifest.dump())}, false, {"sm_90"}}); },
                              {"kernels[0].choices[0].variant", "not among"});
}

}  // namespace kiln::test
