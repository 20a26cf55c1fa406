#include <random>

#include <kiln/precompile.hpp>

#include "suites/common.hpp"
#include "support/recorder.hpp"

namespace kiln::test {

TEST_CASE_FIXTURE(Recorder, "median and kthvalue refuse bad input and launch nothing") {
  const Buffer x{DType::float32, {3, 5}};
  const Buffer values{DType::float32, 3};
  const Buffer indices{DType::int64, 3};
  const auto check_refused = [](const Tensor& to, const Tensor& at, const Tensor& from, std::int64_t dim,
                                const std::string& part) {
    check_throws<ArgumentError>([&] { ops::median(to, at, from, dim); }, {"median: ", part});
    check_throws<ArgumentError>([&] { ops::kthvalue(to, at, from, 1, dim); }, {"kthvalue: ", part});
  };
  check_refused(values, indices, x, 2, "dim 2 is out of range for x of 2 dimensions");
  check_refused(values, indices, x, -3, "dim -3 is out of range");
  check_refused(values, indices, x.as_strided({}, {}), 1, "dim 1 is out of range");
  check_refused(values, indices, x.as_strided({0, 3}, {3, 1}), 0, "dimension 0 of x is empty");
  check_refused(values, indices, x.as_strided({3, ops::max_slice_length + 1}, {1, 0}), 1, "at most");
  check_refused(Buffer{DType::bool_, 3}, indices, Buffer{DType::bool_, {3, 5}}, 1, "x cannot be bool");
  check_refused(values, Buffer{DType::int32, 3}, x, 1, "indices must be int64, not int32");
  check_refused(Buffer{DType::int32, 3}, indices, x, 1, "values must be float32");
  check_refused(Buffer{DType::float32, 4}, indices, x, 1, "values must be [3] or [3, 1], not [4]");
  check_refused(values, indices.as_strided({1, 3}, {3, 1}), x, 1, "indices must be [3]");
  check_refused(x.as_strided(3, 5), indices, x, 1, "values overlaps x");
  check_refused(Tensor{indices.data(), DType::float32, 3}, indices, x, 1, "indices overlaps values");
  check_refused(values.as_strided(3, 0), indices, x, 1, "values overlaps itself");
  check_refused(values, Tensor{static_cast<const void*>(indices.data()), DType::int64, 3}, x, 1,
                "indices is read-only");
  check_refused(values, indices, Tensor{nullptr, DType::float32, {3, 5}}, 1, "x is a null pointer");
  check_refused(values.on_device(1), indices, x, 1, "values is on GPU 1");
  for (const int k : {-1, 0, 6}) {
    check_throws<ArgumentError>([&] { ops::kthvalue(values, indices, x, k, 1); },
                                {"kthvalue: k must be from 1 to 5, not " + std::to_string(k)});
  }
  CHECK(launches == 0);
}

TEST_CASE("the shapes of median and kthvalue drop or keep the dimension") {
  const Tensor x{nullptr, DType::int16, {2, 3, 5}};
  CHECK(ops::median_shape(x, 0) == Extents{3, 5});
  CHECK(ops::median_shape(x, -2) == Extents{2, 5});
  CHECK(ops::median_shape(x, -1, true) == Extents{2, 3, 1});
  CHECK(ops::kthvalue_shape(x, 5, 2) == Extents{2, 3});
  CHECK(ops::kthvalue_shape(x, 1, -3, true) == Extents{1, 3, 5});
  CHECK(ops::median_shape(x.as_strided(ops::max_slice_length, 0), 0) == Extents{});
  CHECK(ops::median_shape(x.as_strided({0, 3}, {3, 1}), 1) == Extents{0});
  for (const int dim : {0, -1}) {
    CHECK(ops::median_shape(x.as_strided({}, {}), dim) == Extents{});
    CHECK(ops::kthvalue_shape(x.as_strided({}, {}), 1, dim, true) == Extents{});
  }
  check_throws<ArgumentError>([&] { return ops::median_shape(x, 3); }, {"median: dim 3 is out of range"});
  check_throws<ArgumentError>([&] { return ops::kthvalue_shape(x, 4, 1); }, {"k must be from 1 to 3, not 4"});
}

TEST_CASE("median refuses more long slices than a grid has blocks") {
  const auto shape_for = [](std::int64_t slices, std::int64_t length) {
    return ops::median_shape(Tensor{nullptr, DType::int8, {slices, length}}, 1);
  };
  constexpr std::int64_t too_many = std::int64_t{1} << 31;
  CHECK(shape_for(too_many - 1, 17) == Extents{too_many - 1});
  CHECK(shape_for(too_many, 16) == Extents{too_many});
  check_throws<ArgumentError>([&] { return shape_for(too_many, 17); }, {"at most 2147483647 slices of over 16"});
}

TEST_CASE_FIXTURE(Recorder, "a recorded median is precompiled with all variants of its dtype") {
  const fs::path recording = root / "recording.json";
  const auto variants = ops::median_op().variants({{}, {{"dtype", {DType::int8}}}});
  change_settings([&](Settings& settings) { settings.record = recording; });
  variants.back().compile("sm_90");
  change_settings([&](Settings& settings) {
    settings.record.clear();
    settings.cache_dir = root / "shipped";
  });
  CHECK(precompile({.manifests = {recording}, .targets = {"sm_90"}}, {.jobs = 1}).compiled == variants.size());
  for (const Variant& variant : variants) CHECK(variant.compile("sm_90").from_cache);
}

TEST_CASE_FIXTURE(Recorder, "median and kthvalue of no slices launch nothing") {
  const Tensor x{nullptr, DType::float32, {0, 5}};
  const Tensor values{nullptr, DType::float32, 0};
  const Tensor indices{nullptr, DType::int64, 0};
  ops::median(values, indices, x, 1);
  ops::kthvalue(values, indices, x, 5, -1);
  CHECK(launches == 0);
}

#if CUDA_VERSION >= 12040  // Older headers have no green contexts.
TEST_CASE_FIXTURE(Recorder, "a long median launches no more blocks than its context can run at once") {
  const Buffer value{DType::float32, Extents{}};
  const Buffer index{DType::int64, Extents{}};
  const Buffer x{DType::float32, 1};
  const auto splits_with = [&](unsigned multiprocessors) {
    const unsigned all = std::exchange(fake::current_context()->multiprocessors, multiprocessors);
    ops::median(value, index, x.as_strided(10'000'000, 0), 0);
    fake::current_context()->multiprocessors = all;
    CHECK(attributes.at(0).id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
    return config.gridDimY;
  };
  CHECK(splits_with(1000) == device_info().multiprocessors);
  CHECK(splits_with(16) == 16);
}
#endif

TEST_CASE_FIXTURE(Recorder, "median and kthvalue at 200 shapes use only the variants stated, and leak nothing") {
  for (const Variant& variant : ops::median_op().variants({{}, {{"dtype", {DType::float32}}}}))
    variant.compile("sm_90");
  change_settings([](Settings& settings) { settings.compile = CompilePolicy::forbid; });
  const Buffer memory{DType::float32, 2};
  const int allocations = fake::live_allocations;
  std::mt19937_64 random{9};
  for (int n = 0; n < 200; ++n) {
    const double length = suites::log_uniform(random, 1, 1 << 22);
    Extents shape{std::lround(length), std::lround(suites::log_uniform(random, 1, (1 << 24) / length))};
    const int dim = n % 2;
    if (dim == 1) std::swap(shape[0], shape[1]);
    // The fake driver runs nothing, so the memory need not exist.
    const Tensor x{memory.data(), DType::float32, shape};
    const Extents count = ops::median_shape(x, dim);
    const Tensor values = x.as_strided(count, 1, x.size());
    const Tensor indices = Tensor{memory.data(), DType::int64, 1}.as_strided(count, 1, x.size());
    const int earlier = launches;
    n % 4 < 2 ? ops::median(values, indices, x, dim) : ops::kthvalue(values, indices, x, std::lround(length), dim);
    CHECK(launches > earlier);
  }
  CHECK(fake::live_allocations == allocations);
}

}  // namespace kiln::test
