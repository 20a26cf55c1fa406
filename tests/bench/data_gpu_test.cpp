#include <cmath>
#include <numeric>

#include "support/bench.hpp"
#include "support/gpu.hpp"

namespace kiln::test {

using bench::mismatch;

TEST_CASE_FIXTURE(GpuSandbox, "random data is in range and depends on the seed and not on the layout") {
  const Buffer dense{DType::int32, {100, 300}};
  bench::fill_random(dense, 1, -3, 4);
  const auto values = to_vector<int>(dense);
  CHECK((std::ranges::min(values) == -3 && std::ranges::max(values) == 3));
  CHECK(std::abs(std::accumulate(values.begin(), values.end(), 0)) < 2000);

  const Buffer storage{DType::int32, 60'000};
  const Tensor backwards = storage.as_strided({100, 300}, {-2, 200}, 198);
  bench::fill_random(backwards, 1, -3, 4);
  CHECK(to_vector<int>(bench::contiguous_copy(backwards)) == values);
  CHECK(to_vector<int>(storage)[198 - 2 + 200 * 5] == values[300 + 5]);
  bench::fill_random(backwards, 2, -3, 4);
  CHECK_FALSE(mismatch(backwards, dense).empty());
}

TEST_CASE_FIXTURE(GpuSandbox, "in each dtype and fuzzed layout, a copy matches and every spoiled element does not") {
  const auto layouts = bench::fuzz_layouts(1, all_dtypes.size(), {.min_elements = 10, .max_elements = 5000});
  for (std::size_t i = 0; i < all_dtypes.size(); ++i) {
    const Buffer storage{all_dtypes[i], layouts[i][0].storage_size};
    const Tensor view = layouts[i][0].view(storage);
    bench::fill_random(view, i);
    const Buffer copy = bench::contiguous_copy(view);
    CHECK(mismatch(view, copy) == "");
    bench::fill_random(view, i + 100);
    CHECK(mismatch(view, copy) != "");
    bench::spoil(view, copy);
    const std::string count = std::to_string(view.size());
    CHECK(mismatch(view, copy).starts_with(count + " of " + count));
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "a mismatch names the first element, and minds NaN, infinity and large integers") {
  const Buffer expected{std::vector<float>{1, NAN, INFINITY, 100, 5, INFINITY}, {2, 3}};
  const Buffer actual{std::vector<float>{1.000001F, NAN, INFINITY, 100.5F, NAN, 3e38F}, {2, 3}};
  CHECK(mismatch(actual, expected) == "3 of 6 elements differ; [1, 0] is 100.5 and should be 100");
  check_has(mismatch(actual, expected, bench::Tolerance{.relative = 0.01}), {"2 of 6", "[1, 1] is nan"});
  CHECK(mismatch(Buffer{std::vector{0.0F, 0.0F}}, Buffer{std::vector{1e-6F, 1e-12F}}).starts_with("1 of 2"));
  const Buffer large{std::vector<std::int64_t>{(1LL << 60) + 1, -1}};
  const Buffer near{std::vector<std::int64_t>{1LL << 60, 0}};
  check_has(mismatch(large, near), {"2 of 2", "1152921504606846977"});
  CHECK(mismatch(large, near, bench::Tolerance{.absolute = 1}) == "");
  CHECK(mismatch(large.as_strided({}, {}, 1), near.as_strided({}, {}, 1)) ==
        "1 of 1 elements differ; [] is -1 and should be 0");
  CHECK(mismatch(large.as_strided(0, 1), near.as_strided(0, 1)) == "");
  check_throws<ArgumentError>([&] { return mismatch(large, actual); }, {"int64[2]", "float32[2, 3]"});
}

TEST_CASE_FIXTURE(GpuSandbox, "a sweep catches a provider that is wrong, or leaves the last one's output in place") {
  const Kernel twice = Program{"twice.cu", R"(
    __global__ void twice(float* y, const float* x) { y[threadIdx.x] = 2 * x[threadIdx.x]; })"}
                           .kernel("twice");
  const Buffer x{std::vector<float>{1, 2, 3, 4}};
  const Buffer y{DType::float32, 4};
  const auto over = [&](int count, const Tensor& from) { return [=] { twice.launch({.block = count}, y, from); }; };
  const auto reference = [&] { copy_to_device(y, std::vector<float>{2, 4, 6, 8}); };
  bench::Trial apart{.providers = {{"right", over(4, x)}, {"short", over(3, x)}},
                     .outputs = {y},
                     .reference = reference,
                     .traffic = bench::Traffic{16, 16}};
  bench::Trial in_place{.providers = {{"right", over(4, y)}}, .outputs = {y}, .reference = reference, .reset = [&] {
                          copy_to_device(y, to_vector<float>(x));
                        }};
  const auto report = bench::sweep("twice", {{"apart", [&] { return apart; }}, {"in place", [&] { return in_place; }}});
  REQUIRE(report.rows.size() == 3);
  for (const double time : {report.rows[0].timing.median, report.rows[2].timing.median}) CHECK(is_timed(time));
  CHECK(is_timed(report.rows[0].floor));
  check_has(report.rows[1].problem, {"output 0 is wrong: 1 of 4", "[3] is nan and should be 8"});
  CHECK(report.machine.at("gpu") == device_info().name);
}

TEST_CASE_FIXTURE(GpuSandbox, "a check of the user's own also gets spoiled outputs") {
  const Buffer y{DType::uint8, 4};
  bench::Trial trial{.providers = {{"right", [&] { fill_bytes(y, 1); }}, {"idle", [] {}}},
                     .outputs = {y},
                     .check = [&] { return to_vector<std::uint8_t>(y)[3] == 1 ? "" : "not 1"; }};
  const auto report = bench::sweep("fill", {{"four", [&] { return trial; }}});
  CHECK((report.rows.at(0).problem.empty() && report.rows.at(1).problem == "not 1"));
}

TEST_CASE_FIXTURE(TimedSandbox, "a sweep ends at a provider that breaks the context, and keeps its rows") {
  in_new_process({}, [] {
    const Kernel trap = Program{"trap.cu", "__global__ void trap(bool now) { if (now) __trap(); }"}.kernel("trap");
    const auto prepare = [&] {
      const auto with = [&](bool now) { return [=] { trap.launch({}, now); }; };
      return bench::Trial{.providers = {{"fine", with(false)}, {"traps", with(true)}, {"next", with(false)}},
                          .check = [] { return ""; }};
    };
    const auto report = bench::sweep("op", {{"first", prepare}, {"second", prepare}});
    REQUIRE(report.rows.size() == 2);
    CHECK(report.rows[0].timing.median > 0);
    check_has(report.rows[1].problem, {"the sweep ends here"});
  });
}

}  // namespace kiln::test
