#include <set>

#include "support/command.hpp"
#include "support/gpu.hpp"

namespace kiln::test {
namespace {

struct GpuCommand : Gpu, Command {
  GpuCommand() { visible_gpus.clear(); }
};

bool is_timed(const Json& row, const char* field) { return test::is_timed(row.value(field, Json{})); }

}  // namespace

TEST_CASE_FIXTURE(GpuCommand, "kiln bench checks and times every standard case of the embedding") {
  const Outcome outcome = kiln("bench timestep_embedding --samples 1 --json -");
  REQUIRE_MESSAGE(outcome.status == 0, outcome.errors, outcome.out);
  const Json report = outcome.json();
  std::set<std::string> cases;
  for (const Json& row : report.at("rows")) {
    CHECK((row.at("op") == "timestep_embedding" && is_timed(row, "gpu_us") && is_timed(row, "floor_us")));
    cases.insert(row.at("case"));
  }
  for (const char* name : {"1x32 float32", "613x2048 float32", "1536x4096 float32", "4096x4096 float32",
                           "16384x8192 float32", "16384x8192 bfloat16"}) {
    CHECK(cases.contains(name));
  }
  CHECK(report.at("machine").contains("gpu"));
}

TEST_CASE_FIXTURE(GpuCommand, "kiln bench checks the alignment search and times it beside the host reference") {
  const Outcome outcome = kiln("bench maximum_path --filter 32x200x900 --samples 1 --json -");
  REQUIRE_MESSAGE(outcome.status == 0, outcome.errors, outcome.out);
  const Json rows = outcome.json().at("rows");
  CHECK(rows.size() == 10);
  CHECK((rows.at(0).at("provider") == "kiln" && is_timed(rows.at(0), "floor_us")));
  CHECK((rows.at(1).at("provider") == "host reference" && rows.at(1).at("host_us") > 0));
}

TEST_CASE_FIXTURE(GpuCommand, "kiln bench checks and times both GEMV ops at ten sparsities") {
  for (const std::string op : {"sparse_gemv", "gated_gemv"}) {
    const Outcome outcome = kiln("bench " + op + " --filter sweep --samples 1 --json -");
    REQUIRE_MESSAGE(outcome.status == 0, outcome.errors, outcome.out);
    const Json rows = outcome.json().at("rows");
    CHECK(rows.size() == 10);
    CHECK(rows.front().at("bytes") == 11008 * 4096 * 2);
    CHECK(rows.back().at("bytes") < 11008 * 4096 * 2 / 8);
  }
}

TEST_CASE_FIXTURE(GpuCommand, "kiln bench checks and times the elementwise ops") {
  for (const std::string op : {"add", "square", "elementwise"}) {
    const Outcome outcome = kiln("bench " + op + " --filter 1000x1000 --samples 1 --json -");
    REQUIRE_MESSAGE(outcome.status == 0, outcome.errors, outcome.out);
    CHECK(outcome.json().at("rows").at(0).at("bytes") == (op == "square" ? 8'000'000 : 12'000'000));
  }
}

TEST_CASE_FIXTURE(GpuCommand, "kiln bench checks and times both selection ops") {
  for (const std::string cases : {"median --filter 'float32 256x65536'", "kthvalue --filter 256x65536"}) {
    const Outcome outcome = kiln("bench " + cases + " --samples 1 --json -");
    REQUIRE_MESSAGE(outcome.status == 0, outcome.errors, outcome.out);
    const Json rows = outcome.json().at("rows");
    CHECK(rows.size() == (cases.starts_with("median") ? 5 : 2));
    CHECK(rows.at(0).at("bytes") == 65536 * (256 * 4 + 4 + 8));
  }
}

TEST_CASE_FIXTURE(GpuCommand, "kiln bench runs random cases in other modes, and the runtime's launches") {
  const Outcome outcome = kiln("bench timestep_embedding --seed 5 --filter bfloat16 --mode graph --samples 1 --json -");
  CHECK_MESSAGE(outcome.status == 0, outcome.errors, outcome.out);
  CHECK(outcome.json().at("rows").size() == 40);
  CHECK(kiln("bench runtime --filter 'default stream' --json -").json().at("rows").at(0).at("floor_us") > 0);
}

}  // namespace kiln::test
