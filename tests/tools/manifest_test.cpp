#include "tools/manifest.hpp"

#include <set>

#include "support/sample.hpp"

namespace kiln::test {
namespace {

struct Manifests : Sandbox {
  Manifests() { write("sub/k.cu", sample_source); }

  [[nodiscard]] std::set<std::string> variants_in(const std::string& text) const {
    std::set<std::string> all;
    for (const auto& group : detail::read_manifest(write("sub/m.json", text))) {
      for (std::uint64_t index = 0; index < group.count; ++index) all.insert(group.recipe(index).expressions.at(0));
    }
    return all;
  }

  void check_refused(const std::string& text, std::vector<std::string> parts) const {
    parts.emplace_back("m.json");
    check_throws<ArgumentError>([&] { return variants_in(text); }, parts);
  }

  void check_kernel_refused(const std::string& fields, const std::vector<std::string>& parts) const {
    check_refused(R"({"kernels": [{"source": "k.cu", "name": "k"}, {"source": "k.cu", "name": "k", )" + fields + "}]}",
                  parts);
  }
};

}  // namespace

TEST_CASE_FIXTURE(Manifests, "args is a product and paths are relative to the manifest") {
  const std::string text = R"({"version": 1, "kernels": [{"source": "k.cu", "name": "k", "options": ["-DA=1"],
      "include_dirs": ["inc"], "args": [["float16", "int8"], -1, [true, 18446744073709551615]]}]})";
  CHECK(variants_in(text) == std::set<std::string>{"k<kiln::float16, -1, true>", "k<signed char, -1, true>",
                                                   "k<kiln::float16, -1, 18446744073709551615ULL>",
                                                   "k<signed char, -1, 18446744073709551615ULL>"});
  const detail::Recipe recipe = detail::read_manifest(root / "sub/m.json").at(0).recipe(0);
  CHECK(recipe.include_dirs == std::vector{root / "sub/inc"});
  CHECK(recipe.options.back() == "-DA=1");
}

TEST_CASE_FIXTURE(Manifests, "a byte order mark and CRLF and comments and letter case change nothing") {
  CHECK(variants_in("\xEF\xBB\xBF// ours\r\n\r\n{\"kernels\": [ /* one */\r\n"
                    "{\"source\": \"k.cu\", \"name\": \"k\", \"args\": [[\"BFloat16\"]]}]}\r\n\r\n") ==
        std::set<std::string>{"k<kiln::bfloat16>"});
}

TEST_CASE_FIXTURE(Manifests, "an op's unnamed parameters mean all of their variants") {
  const auto count = [&](const std::string& fields) {
    return variants_in(R"({"ops": [{"op": "timestep_embedding")" + fields + "}]}").size();
  };
  CHECK(count("") == ops::timestep_embedding_op().variants({}).size());
  CHECK(count(R"(, "dim": [256, 320])") == 45);
  CHECK(count(R"(, "dim": 255, "dtype": "float32", "timestep_dtype": ["int64"])") == 2);
  const std::string unknown = R"("ops": [{"op": "timestep_embedding", "variants": ["a kernel of another release"]}]})";
  CHECK(variants_in(R"({"recorded": true, )" + unknown).size() == count(""));
  check_refused("{" + unknown, {"ops[0].variants[0]: ", "no such variant"});
}

TEST_CASE_FIXTURE(Manifests, "a mistake is named with its place") {
  check_refused("", {"line 1"});
  check_refused("{\n\"kernels\": [\n{,]}", {"line 3, column 2"});
  check_refused({"\xFF\xFE{\0", 4}, {"UTF-16"});
  check_refused("[]", {"expected an object"});
  check_refused(std::string(100'000, '['), {"nested"});
  check_refused(R"({"Kernels": []})", {"unknown key \"Kernels\"", "kernels"});
  check_refused(R"({"ops": [], "ops": []})", {"\"ops\" appears twice"});
  check_refused(R"({"version": 3, "new": 1})", {"version: ", "update Kiln"});
  check_refused(R"({"kernels": [{"name": "k"}]})", {"kernels[0]: ", "\"source\" is missing"});
  check_refused(R"({"kernels": [{"source": "none.cu", "name": "k"}]})", {"kernels[0].source: ", "sub/none.cu"});
  check_refused(R"({"ops": [{"op": "softmax"}]})", {"ops[0].op: ", "softmax", "timestep_embedding"});
  check_refused(R"({"ops": [{"op": "timestep_embedding", "dims": [1]}]})", {"ops[0]: ", "\"dims\"", "timestep_dtype"});
  check_refused(R"({"ops": [{"op": "timestep_embedding", "dim": ["256"]}]})", {"ops[0].dim[0]: ", "an integer"});
  check_refused(R"({"ops": [{"op": "timestep_embedding", "dtype": "int8"}]})", {"ops[0]: ", "cannot be int8"});
  check_kernel_refused(R"("arg": [])", {"kernels[1]: ", "unknown key \"arg\""});
  check_kernel_refused(R"("args": [[1], ["float16", "half"]])", {"kernels[1].args[1][1]: ", "\"half\""});
  check_kernel_refused(R"("args": [[1.5]])", {"kernels[1].args[0][0]: ", "1.5"});
  check_kernel_refused(R"("args": [[]])", {"kernels[1].args[0]: ", "empty"});
  check_kernel_refused(R"("options": "-DA")", {"kernels[1].options: ", "a list"});
  check_kernel_refused(R"("options": ["-arch=sm_80"])", {"kernels[1]: ", "-arch"});
}

TEST_CASE_FIXTURE(Manifests, "a product past the limit is refused before any work") {
  std::string lists = "[0, 1]";
  for (int i = 0; i < 200; ++i) lists += ", [0, 1]";
  check_kernel_refused("\"args\": [" + lists + "]", {"kernels[1].args: ", "100000"});

  const auto within = write(
      "sub/m.json", R"({"kernels": [{"source": "k.cu", "name": "k", "args": [)" + lists.substr(0, 16 * 8 - 2) + "]}]}");
  check_throws<ArgumentError>([&] { return precompile({{within}, false, {"sm_80", "sm_90"}}); }, {"131072", "100000"});
  CHECK_FALSE(fs::exists(cache));
}

}  // namespace kiln::test
