#include "bench/stage.hpp"
#include "embedded/bench/elements.cu.hpp"
#include "embedded/bench/strided.hpp.hpp"
#include "support/support.hpp"

namespace kiln::test {

TEST_CASE_FIXTURE(Sandbox, "the benchmark kit's kernels compile for the oldest target, in every dtype") {
  const Program elements{"elements.cu",
                         std::string{embedded::bench_elements_cu},
                         {.headers = {{"bench/strided.hpp", std::string{embedded::bench_strided_hpp}}}}};
  std::vector<Variant> variants;
  for (const std::string name : {"fill_random", "copy", "spoil", "find_largest", "find_mismatches"}) {
    for (const DType dtype : all_dtypes) variants.push_back(elements.kernel("kiln::bench::" + name)(dtype));
  }
  CHECK(together(variants).front().compile("sm_75").log == "");
  CHECK(detail::instrument("pass")(true, true).compile("sm_75").log == "");
}

}  // namespace kiln::test
