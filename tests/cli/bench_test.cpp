#include "support/bench.hpp"
#include "support/command.hpp"

namespace kiln::test {

TEST_CASE_FIXTURE(Command, "kiln bench runtime times what it can without a GPU, and leaves the user's cache alone") {
  const Outcome outcome =
      kiln("bench Runtime --json 'a b.json' --csv a.csv --markdown a.md", "KILN_RECORD=record.json");
  CHECK(outcome.status == 0);
  check_has(outcome.out, {"cold compile", "disk hit", "of floor", "nvrtc: "});
  check_has(outcome.errors, {"no GPU"});
  const Json rows = Json::parse(detail::read_file(root / "a b.json").value()).at("rows");
  REQUIRE(rows.size() == 4);
  for (const Json& row : rows) {
    CHECK((row.at("op") == "runtime" && row.at("gpu_us").is_null() && row.at("host_us") > 0));
    CHECK((row.at("floor_us") > 0) != row.at("case").get<std::string>().starts_with("planning"));
  }
  check_has(detail::read_file(root / "a.csv").value(), {"runtime,disk hit,kiln,host"});
  check_has(detail::read_file(root / "a.md").value(), {"| disk hit "});
  CHECK_FALSE((fs::exists(cache) && !cache_files().empty()));
  CHECK_FALSE(fs::exists(root / "record.json"));
  CHECK(kiln("bench runtime --filter disk --json -").json().at("rows").size() == 1);
}

TEST_CASE_FIXTURE(Command, "kiln bench refuses before it runs, and keeps earlier results") {
  write("old.json", "kept");
  check_refused("bench embedding --json old.json", "the suites are runtime, add, elementwise, gated_gemv");
  check_refused("bench --json old.json", "needs a GPU");
  check_refused("bench runtime --filter nothing --json old.json", "no case that needs no GPU has \"nothing\"");
  check_refused("bench runtime --json old.json --csv ./old.json", "two formats");
  check_refused("bench runtime --json no/folder.json", "cannot write no/folder.json");
  check_refused("bench runtime --json .", "is a folder");
  check_refused("bench runtime --json ''", "empty");
  check_refused("bench runtime --mode wall", "not a timing mode");
  check_refused("bench runtime --samples 0", "--samples");
  check_refused("bench runtime --seed -1", "--seed");
  CHECK(detail::read_file(root / "old.json") == "kept");
  for (const ops::Op& op : ops::catalog()) check_refused("bench " + op.name, "needs a GPU");
}

TEST_CASE_FIXTURE(Command, "kiln bench compare marks changes and can fail a job") {
  write("a.json", to_json(bench::Report{{}, {row_of("one", "kiln", 10), row_of("two", "kiln", 10)}}));
  write("b.json", to_json(bench::Report{{}, {row_of("one", "kiln", 10.1), row_of("two", "kiln", 12)}}));
  const Outcome outcome = kiln("bench compare a.json b.json");
  CHECK(outcome.status == 0);
  check_has(outcome.out, {"+20.0%", "1 same, 1 slower"});
  CHECK(kiln("bench compare a.json b.json --check").status == 1);
  const Outcome backwards = kiln("bench compare b.json a.json --check --json");
  CHECK(backwards.status == 0);
  CHECK(backwards.json().at("changes").at(1).at("verdict") == "faster");
  check_refused("bench compare a.json none.json", "none.json");
  check_refused("bench compare a.json", "required");
  check_refused("bench --json x.json compare a.json b.json", "excludes");
  write("empty.json", R"({"rows": []})");
  CHECK(kiln("bench compare a.json empty.json --check").status == 1);
}

}  // namespace kiln::test
