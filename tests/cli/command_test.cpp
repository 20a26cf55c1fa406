#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "support/command.hpp"
#include "support/sample.hpp"

namespace kiln::test {

TEST_CASE_FIXTURE(Command, "kiln precompile counts and exits by what happened") {
  write_sample_manifest(*this, 2);
  const Outcome first = kiln("precompile --arch sm_80,sm_90 sample.json --json");
  CHECK(first.status == 0);
  CHECK(first.out == "{\"compiled\": 4, \"cached\": 0, \"failed\": 0}\n");
  CHECK(first.errors.empty());
  CHECK(kiln("precompile sample.json --arch sm_90 --jobs 1 --shard 2/2").out == "0 compiled, 1 cached, 0 failed\n");

  const Outcome failed = kiln("precompile sample.json --arch sm_90,sm_999 --json");
  CHECK(failed.status == 1);
  CHECK(failed.json() == Json{{"compiled", 0}, {"cached", 2}, {"failed", 2}});
  CHECK(failed.errors.contains("sm_999"));
}

TEST_CASE_FIXTURE(Command, "kiln precompile --header serves a program that has its headers in memory") {
  const std::string source = "#include <a.h>\n#include <b.h>\n__global__ void k(int* x) { *x = A + B; }";
  write("k.cu", source);
  write("one.txt", "#define A 1");
  write("two.txt", "#define B 2");
  write("m.json", R"({"kernels": [{"source": "k.cu", "name": "k"}]})");
  CHECK(kiln("precompile --header a.h one.txt --header b.h two.txt m.json --arch sm_90").status == 0);
  const Program program{"k.cu", source, {.headers = {{"a.h", "#define A 1"}, {"b.h", "#define B 2"}}}};
  change_settings([](Settings& settings) { settings.compile = CompilePolicy::forbid; });
  CHECK(program.kernel("k")().compile("sm_90").from_cache);
  check_refused("precompile m.json --arch sm_90 --header a.h none.txt", "cannot read none.txt");
}

TEST_CASE_FIXTURE(Command, "kiln refuses what it cannot do and says why") {
  write_sample_manifest(*this, 1);
  check_refused("", "subcommand");
  check_refused("precompile --arch sm_90", "give a manifest");
  check_refused("precompile sample.json", "--arch");
  check_refused("precompile none.json --arch sm_90", "none.json");
  check_refused("precompile sample.json --arch hopper", "\"hopper\" is not a target");
  check_refused("precompile sample.json --arch sm_90 --shard 1-4", "I/N");
  check_refused("precompile sample.json --arch sm_90 --shard 1/0", "I/N");
  check_refused("precompile sample.json --arch sm_90 --jobs=-1", "jobs");
  check_refused("precompile sample.json --arch sm_90 --cache k.cu", "cannot create the cache");
  check_refused("precompile sample.json --arch sm_90", "no NVRTC", "KILN_NVRTC=/nonexistent");
  check_refused("precompile sample.json --arch sm_90 --cache .", "read-only", "KILN_CACHE_PATH=.");
  check_refused("cache clear --cache ''", "empty");
  check_refused("cache verify --cache typo", "typo");
  check_refused("cache prune --max-size lots", "not a size");
}

TEST_CASE_FIXTURE(Command, "Ctrl-C loses only the variants in flight") {
  write_sample_manifest(*this, 2000);
  const pid_t process = start("precompile sample.json --arch sm_90 --json");
  while (cache::list().size() < 3) std::this_thread::sleep_for(std::chrono::milliseconds{10});
  ::kill(-process, SIGINT);
  const Outcome outcome = finish(process);
  CHECK(outcome.status == 130);
  CHECK(outcome.json()["failed"] == 0);
  CHECK(::kill(-process, 0) != 0);
  CHECK(cache::list().size() >= outcome.json()["compiled"].get<std::size_t>());
  CHECK(kiln("cache verify").status == 0);
}

TEST_CASE_FIXTURE(Command, "kiln cache lists and verifies and prunes and clears") {
  Program{"caf\xE9 \"1\".cu", sample_source}.kernel("k")(1).compile("sm_80");
  compile_sample(2);
  const fs::path file = compile_sample(3).cache_file;
  const Json listed = kiln("cache list --json").json();
  REQUIRE(listed.size() == 3);
  CHECK(listed[0]["source"] == "caf\uFFFD \"1\".cu");
  CHECK(listed[0]["target"] == "sm_80");
  CHECK(listed[2]["kernels"] == Json{"k<3>"});
  CHECK(kiln("cache list").out.contains("k.cu  k<2>"));
  CHECK(kiln("cache verify").status == 0);

  write(file, "damaged");
  const Outcome verified = kiln("cache verify --cache cache --json");
  CHECK(verified.status == 1);
  CHECK(root / verified.json()["damaged"][0].get<std::string>() == file);
  CHECK(kiln("cache prune --json").json()["removed"] == 1);
  CHECK(kiln("cache prune --json", "KILN_CACHE_MAX_ENTRIES=1").json()["kept"] == 1);
  CHECK(kiln("cache clear").status == 0);
  CHECK(fs::is_empty(cache));
}

TEST_CASE_FIXTURE(Command, "kiln cache lists a precompiled choice") {
  fs::copy(KILN_TEST_DATA "/tune/recording_v2.json", root);
  REQUIRE(kiln("precompile recording_v2.json --arch sm_90").status == 0);
  CHECK(kiln("cache list").out.contains("twice<float> with key [1024, 1, 1] on F goes to <2> block 128 tile 256\n"));
  CHECK(kiln("cache list --json").json().back()["choice"]["chosen"] == "<2> block 128 tile 256");
  CHECK(kiln("cache verify").status == 0);
}

TEST_CASE_FIXTURE(Command, "kiln cache explain says what made a variant miss") {
  write_sample_manifest(*this, 1);
  REQUIRE(kiln("precompile sample.json --arch sm_90").status == 0);
  CHECK(kiln("cache explain sample.json --arch sm_90 --json").json().empty());
  write("k.cu", sample_source + "// edited");
  CHECK(kiln("cache explain sample.json --arch sm_90 --json").json()[0]["reasons"] == Json{"the source k.cu changed"});
  REQUIRE(kiln("precompile sample.json --arch sm_90").status == 0);
  CHECK(kiln("cache explain").out.contains("k<0> from k.cu for sm_90:\n  the source k.cu changed"));
}

TEST_CASE_FIXTURE(Command, "kiln doctor passes on a machine that can only compile") {
  compile_sample();
  const Outcome healthy = kiln("doctor --json");
  CHECK(healthy.status == 0);
  CHECK(healthy.json()["gpus"].empty());
  CHECK(healthy.json()["compile_problem"].is_null());
  CHECK(healthy.json()["caches"][0]["entries"] == 1);

  const Outcome useless = kiln("doctor", "KILN_NVRTC=/nonexistent KILN_CACHE_PATH=/missing");
  CHECK(useless.status == 1);
  CHECK(useless.out.contains("no NVRTC"));
  CHECK(useless.out.contains("/missing: No such file"));
}

}  // namespace kiln::test
