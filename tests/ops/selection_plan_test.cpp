#include "ops/selection_plan.hpp"

#include <random>

#include "support/support.hpp"

namespace kiln::test {
namespace {

using namespace ops::selection;

constexpr Gpu hopper{132, 227 << 10, true};
constexpr Gpu turing{40, 64 << 10, false};
constexpr Gpu one_multiprocessor{1, 99 << 10, false};

Job down_columns(std::int64_t length, std::int64_t slices, int element_bytes = 4) {
  return {element_bytes, length, slices, slices * element_bytes, element_bytes};
}
Job along_rows(std::int64_t length, std::int64_t slices, int element_bytes = 4) {
  return {element_bytes, length, slices, element_bytes, length * element_bytes};
}

void check_launch(const Job& job, const Gpu& gpu) {
  const Launch launch = plan(job, gpu);
  INFO(job.length, " x ", job.slices, " of ", job.element_bytes, " bytes, ", job.step_along, " apart");
  REQUIRE((launch.threads > 0 && launch.threads % ops::warp_size == 0));
  if (launch.kind == Kind::network) {
    REQUIRE(launch.keys >= job.length);
    REQUIRE(launch.blocks * launch.threads >= job.slices);
    return;
  }
  const std::int64_t rows = launch.threads >> launch.log2_columns;
  REQUIRE((1 << launch.log2_columns) <= ops::warp_size);
  REQUIRE((launch.blocks << launch.log2_columns) >= job.slices);
  if (launch.kind == Kind::planes) {
    REQUIRE(launch.threads <= most_plane_threads(job.element_bytes));
    REQUIRE(rows * plane_keys >= job.length);
    REQUIRE(rows <= job.length);
    return;
  }
  REQUIRE(launch.threads <= most_histogram_threads);
  REQUIRE(launch.splits * launch.share >= job.length);
  REQUIRE((launch.splits - 1) * launch.share < job.length);
  REQUIRE(launch.shared_bytes <= gpu.shared_bytes);
  if (launch.has_relay()) REQUIRE(launch.blocks * launch.splits <= gpu.multiprocessors);
  if (!launch.has_relay()) REQUIRE(launch.splits <= (gpu.has_clusters ? ops::max_cluster : 1));
  REQUIRE(ceil_div(std::max<std::int64_t>(launch.scratch_bytes - free_scratch_bytes, 0) * 4, job.element_bytes) <=
          job.length * job.slices);
}

}  // namespace

TEST_CASE("selection keeps slices on the chip while they fit there") {
  CHECK(plan(along_rows(16, 1000), hopper).kind == Kind::network);
  CHECK(plan(along_rows(17, 1000), hopper).kind == Kind::planes);
  CHECK(plan(along_rows(32'768, 1000), hopper).kind == Kind::planes);
  CHECK(plan(along_rows(32'769, 1000), hopper).kind == Kind::histogram);
  CHECK(plan(along_rows(16'385, 1000, 8), hopper).kind == Kind::histogram);
  // One column would fit, but take a whole sector for each element.
  CHECK(plan(down_columns(20'000, 1000), hopper).kind == Kind::histogram);
  CHECK(plan(down_columns(20'000, 10), hopper).splits > 1);
  CHECK(plan(down_columns(5000, 10), hopper).kind == Kind::planes);
}

TEST_CASE("selection splits long slices only where they would leave the GPU idle") {
  CHECK(plan(along_rows(1 << 24, 1), hopper).splits > 100);
  CHECK(plan(along_rows(1 << 16, 1320), hopper).splits == 1);
  CHECK(plan(along_rows(1 << 16, 1320), hopper).scratch_bytes == 0);
  const Launch clustered = plan(along_rows(50'000, 1), hopper);
  CHECK((clustered.splits > 1 && !clustered.has_relay()));
  CHECK(plan(along_rows(50'000, 1), turing).has_relay());
}

TEST_CASE("selection's launches cover their slices, and keep to the limits on memory") {
  check_launch({8, (1LL << 32) - 1, (1LL << 31) - 1, 0, 0}, hopper);
  std::mt19937_64 random{9};
  const auto up_to = [&](int bits) {
    const std::uint64_t bound = 1ULL << (1 + random() % static_cast<unsigned>(bits));
    return std::max<std::int64_t>(static_cast<std::int64_t>(random() % bound), 1);
  };
  for (int n = 0; n < 20'000; ++n) {
    const std::int64_t length = up_to(n % 3 == 0 ? 32 : 17);
    const std::int64_t slices = up_to(16);
    const int element_bytes = 1 << n % 4;
    for (const Gpu& gpu : {hopper, turing, one_multiprocessor}) {
      check_launch(along_rows(length, slices, element_bytes), gpu);
      check_launch(down_columns(length, slices, element_bytes), gpu);
    }
  }
}

}  // namespace kiln::test
