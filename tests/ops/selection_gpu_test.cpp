#include <cuda.h>
#include <cuda_runtime_api.h>

#include <kiln/bench/data.hpp>

#include "cuda/shared_library.hpp"
#include "support/elementwise.hpp"
#include "support/gpu.hpp"
#include "support/selection.hpp"

// Each test case starts with an empty cache, so they are split by dtype, and compile little twice.

namespace kiln::test {
namespace {

constexpr Rank median{};
constexpr auto distributions = static_cast<std::int64_t>(distribution_names.size());

/// Whether the elements of a slice lie side by side, or those of neighbouring slices do.
enum class Order : std::uint8_t { rows, columns };
constexpr std::array orders{Order::rows, Order::columns};

Slices matrix(DType dtype, std::int64_t count, std::int64_t length, Order order, std::size_t seed) {
  return order == Order::rows ? Slices{dtype, dense({count, length}), 1, seed}
                              : Slices{dtype, dense({length, count}), 0, seed};
}

/// As often the first, the last and one between.
Rank any_rank(std::int64_t length, LayoutDice& dice) {
  return std::array{std::int64_t{1}, length, 1 + dice.below(length)}.at(static_cast<std::size_t>(dice.below(3)));
}

std::size_t any_seed(LayoutDice& dice) { return static_cast<std::size_t>(dice.below(1'000'000)); }

void check_matrix(DType dtype, std::int64_t count, std::int64_t length, Order order, LayoutDice& dice) {
  const Slices slices = matrix(dtype, count, length, order, any_seed(dice));
  const Rank k = any_rank(length, dice);
  is_racecheck() ? slices.check({median}) : slices.check({median, k});
}

/// Strategies change at powers of two.
void check_lengths(DType dtype, LayoutDice& dice) {
  std::vector<std::int64_t> lengths(35);
  std::ranges::iota(lengths, 1);
  for (int power = 64; power <= 1 << 17; power *= 2) lengths.insert(lengths.end(), {power - 1, power, power + 1});
  for (const std::int64_t length : lengths) {
    check_matrix(dtype, 1, length, Order::rows, dice);
    for (const Order order : orders) {
      check_matrix(dtype, 3, length, order, dice);
      // The host's time goes to the long ones, so the other dtypes share them.
      if (length <= 8193 || dtype == DType::float32 || dice.one_in(11)) check_matrix(dtype, 37, length, order, dice);
    }
  }
}

void check_distributions(DType dtype, LayoutDice& dice) {
  for (const std::int64_t length : {6, 32, 200, 3000, 12'000, 40'000}) {
    for (const Order order : orders) {
      matrix(dtype, length < 1000 ? 20 * distributions : distributions, length, order, any_seed(dice))
          .check({median, 1, length, 1 + dice.below(length)});
    }
  }
}

void check_fuzzed_layouts(DType dtype, int count, std::int64_t least_elements, LayoutDice& dice) {
  for (int n = 0; n < count; ++n) {
    Strided layout = dice.layout(dice.shape(least_elements + dice.below(least_elements)), false);
    const std::int64_t rank = std::ssize(layout.shape);
    if (dice.one_in(4)) layout.strides[static_cast<std::size_t>(dice.below(rank))] = 0;
    for (std::int64_t dim = 0; dim < rank; ++dim) {
      const Slices slices{dtype, layout, dice.one_in(2) ? dim : dim - rank, any_seed(dice)};
      const Extents shape = slices.result_shape(rank == 1 || dice.one_in(2));
      const Strided values = dice.layout(shape, false);
      const Strided indices = dice.one_in(2) ? values : dice.layout(shape, false);
      INFO("values have strides ", to_string(values.strides), " and indices ", to_string(indices.strides));
      slices.check(slices.outputs(values, indices), dice.one_in(2) ? median : any_rank(slices.length(), dice));
      CHECK(slices.is_unchanged());
    }
  }
}

/// Long slices are rare among the fuzzed layouts.
void check_long_strided_slices(DType dtype, LayoutDice& dice) {
  for (const std::int64_t length : {5000, 50'000}) {
    for (const Strided& layout : {Strided{length, -1}, Strided{length, 3, 1}, Strided{length, 1, 1}, Strided{length, 0},
                                  Strided{{length, 2}, {1, length + 1}, 3}, Strided{{length, 2, 2}, {-9, 0, 2}}}) {
      Slices{dtype, layout, 0, any_seed(dice)}.check({median, any_rank(length, dice)});
    }
  }
}

void check_dtype(DType dtype) {
  LayoutDice dice{static_cast<unsigned>(dtype)};
  check_lengths(dtype, dice);
  check_distributions(dtype, dice);
  check_fuzzed_layouts(dtype, 6, 4, dice);
  check_fuzzed_layouts(dtype, 12, 1000, dice);
  check_fuzzed_layouts(dtype, 4, 60'000, dice);
  check_long_strided_slices(dtype, dice);
  check_matrix(dtype, 1, 1'000'003, Order::rows, dice);
}

template <class T>
std::pair<T, std::int64_t> selected(const Tensor& x, Rank k = median) {
  const Buffer value{x.dtype(), Extents{}};
  const Buffer index{DType::int64, Extents{}};
  select(value, index, x, k, 0);
  return {to_vector<T>(value)[0], to_vector<std::int64_t>(index)[0]};
}

template <class T>
bool gives(const Tensor& x, Rank k, T value, std::int64_t index) {
  return selected<T>(x, k) == std::pair{value, index};
}

/// For an int8 matrix that is too large for the host, and whose rows are the slices.
void check_last_rows(const Tensor& x) {
  INFO(to_string(x), " with strides ", to_string(x.strides()));
  const Buffer values{DType::int8, x.shape()[0]};
  const Buffer indices{DType::int64, x.shape()[0]};
  fill_bytes(indices, 0xff);
  ops::median(values, indices, x, 1);

  const std::int64_t length = x.shape()[1];
  const std::int64_t count = std::min<std::int64_t>(x.shape()[0], 100);
  const std::int64_t first = x.shape()[0] - count;
  const auto rows = to_vector<std::int8_t>(
      bench::contiguous_copy(x.as_strided({count, length}, x.strides(), first * x.strides()[0])));
  std::vector<std::int8_t> right_values;
  std::vector<std::int64_t> right_indices;
  for (auto row = rows.begin(); row != rows.end(); row += length) {
    right_indices.push_back(suites::reference_index(length, median, [&](std::int64_t at) { return row[at]; }));
    right_values.push_back(row[right_indices.back()]);
  }
  CHECK(to_vector<std::int8_t>(values.as_strided(count, 1, first)) == right_values);
  CHECK(to_vector<std::int64_t>(indices.as_strided(count, 1, first)) == right_indices);
}

}  // namespace

TEST_CASE_FIXTURE(GpuSandbox, "selection gives the lower middle, the first of equals, and NaN its place") {
  CHECK(gives(Buffer{std::vector{1.0F, 2.0F, 3.0F, 4.0F}}, median, 2.0F, 1));
  const Buffer square{std::vector<float>{1, 9, 9, 9, 3, 9, 9, 9, 2}};
  CHECK(gives(square.as_strided(3, 4), median, 2.0F, 2));
  CHECK(gives(square, median, 9.0F, 1));
  CHECK(gives(square, 3, 3.0F, 4));
  CHECK(gives(square.as_strided({}, {}, 4), median, 3.0F, 0));
  check_throws<ArgumentError>([&] { return selected<float>(square.as_strided(0, 1)); }, {"is empty"});

  const Buffer with_nan{std::vector{1.0F, NAN, 2.0F}};
  for (const Rank k : {median, Rank{3}}) {
    const auto [value, index] = selected<float>(with_nan, k);
    CHECK((std::isnan(value) && index == 1));
  }
  CHECK(gives(with_nan, 2, 2.0F, 2));
  const auto [zero, index] = selected<float>(Buffer{std::vector{1.0F, -0.0F, 0.0F}});
  CHECK((zero == 0 && std::signbit(zero) && index == 1));
}

TEST_CASE_FIXTURE(GpuSandbox, "selection matches the host in float32") { check_dtype(DType::float32); }
TEST_CASE_FIXTURE(GpuSandbox, "selection matches the host in float64") { check_dtype(DType::float64); }
TEST_CASE_FIXTURE(GpuSandbox, "selection matches the host in 16-bit floats") {
  for (const DType dtype : {DType::float16, DType::bfloat16}) check_dtype(dtype);
}
TEST_CASE_FIXTURE(GpuSandbox, "selection matches the host in 8-bit integers") {
  for (const DType dtype : {DType::int8, DType::uint8}) check_dtype(dtype);
}
TEST_CASE_FIXTURE(GpuSandbox, "selection matches the host in 16-bit integers") {
  for (const DType dtype : {DType::int16, DType::uint16}) check_dtype(dtype);
}
TEST_CASE_FIXTURE(GpuSandbox, "selection matches the host in 32-bit integers") {
  for (const DType dtype : {DType::int32, DType::uint32}) check_dtype(dtype);
}
TEST_CASE_FIXTURE(GpuSandbox, "selection matches the host in 64-bit integers") {
  for (const DType dtype : {DType::int64, DType::uint64}) check_dtype(dtype);
}

TEST_CASE_FIXTURE(GpuSandbox, "selection matches the host on many long slices") {
  for (const Order order : orders) {
    matrix(DType::float32, 301, 8193, order, 1).check({median, 8000});
    matrix(DType::float32, 1200, 8193, order, 2).check({median});
    matrix(DType::float32, 300, order == Order::rows ? 40'000 : 20'001, order, 3).check({median});
  }
  matrix(DType::bfloat16, 1201, 16'385, Order::rows, 4).check({1000});
  matrix(DType::int64, 299, 20'000, Order::columns, 5).check({median});
}

TEST_CASE_FIXTURE(GpuSandbox, "selection matches the host on one slice of millions, in each distribution") {
  LayoutDice dice{1};
  for (std::size_t seed = 0; seed < distribution_names.size(); ++seed)
    Slices{DType::float32, dense(3'000'000), 0, seed}.check({median, any_rank(3'000'000, dice)});
}

// A block's slices take their passes together, so beside a constant one, none would reach a short list.
TEST_CASE_FIXTURE(GpuSandbox, "selection matches the host on long slices whose neighbours are like them") {
  constexpr int run = 16;
  for (const DType dtype : {DType::float32, DType::int64}) {
    Slices{dtype, dense({20'001, run * distributions - 3}), 0, 0, run}.check({median, 7777});
    for (std::size_t seed = 0; seed < distribution_names.size(); ++seed)
      Slices{dtype, dense({200'003, 3}), 0, seed, run}.check({median});
  }
}

#if CUDA_VERSION >= 12040  // Older headers have no green contexts.
TEST_CASE_FIXTURE(GpuSandbox, "selection matches the host in a green context, which has a part of the GPU") {
  struct {
    detail::SharedLibrary library{"libcuda.so.1"};
    KILN_IMPORT(resource_of, cuDeviceGetDevResource);
    KILN_IMPORT(split, cuDevSmResourceSplitByCount);
    KILN_IMPORT(describe, cuDevResourceGenerateDesc);
    KILN_IMPORT(create, cuGreenCtxCreate);
    KILN_IMPORT(create_stream, cuGreenCtxStreamCreate);
  } cuda;
  synchronize();
  CUdevResource whole{};
  CUdevResource part{};
  unsigned parts = 1;
  CUdevResourceDesc description = nullptr;
  CUgreenCtx context = nullptr;
  CUstream stream = nullptr;
  REQUIRE(cuda.resource_of(0, &whole, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS);
  REQUIRE(cuda.split(&part, &parts, &whole, nullptr, 0, 8) == CUDA_SUCCESS);
  REQUIRE(cuda.describe(&description, &part, 1) == CUDA_SUCCESS);
  REQUIRE(cuda.create(&context, description, 0, CU_GREEN_CTX_DEFAULT_STREAM) == CUDA_SUCCESS);
  REQUIRE(cuda.create_stream(&stream, context, CU_STREAM_NON_BLOCKING, 0) == CUDA_SUCCESS);
  for (const std::int64_t length : {50'000, 3'000'000}) {
    const Slices slices = matrix(DType::float32, 1, length, Order::rows, 0);
    const std::array results{slices.outputs()};
    synchronize();
    slices.launch(results[0], median, stream);
    synchronize(stream);
    CHECK(slices.mistake_in(results, median) == "");
  }
}
#endif

TEST_CASE_FIXTURE(GpuSandbox, "selection matches the host on its portable path") {
  in_new_process({{"KILN_PORTABLE", "1"}}, [] {
    LayoutDice dice{2};
    for (const DType dtype : {DType::bfloat16, DType::float32, DType::int64}) {
      check_distributions(dtype, dice);
      check_matrix(dtype, 1, 1'000'003, Order::rows, dice);
    }
  });
}

TEST_CASE_FIXTURE(GpuSandbox, "selection reaches large offsets") {
  constexpr std::int64_t count = (std::int64_t{1} << 31) + (1 << 24);
  const Buffer x{DType::int8, count};
  bench::fill_random(x, 1);
  for (const std::int64_t length : {5, 300, 5000, 70'000}) {
    const std::int64_t step = (count - 37) / (length - 1);
    check_last_rows(x.as_strided({37, length}, {1, step}));
    check_last_rows(x.as_strided({3, length}, {-1, -step}, count - 1));
    check_last_rows(x.as_strided({3, length}, {(count - length) / 2, 1}));
  }
}

TEST_CASE_FIXTURE(HugeSandbox, "selection takes more than 2^31 elements") {
  constexpr std::int64_t count = (std::int64_t{1} << 31) + (1 << 24);
  const Buffer x{DType::int8, count};
  bench::fill_random(x, 1);
  for (const std::int64_t length : {32, 4096}) {
    check_last_rows(x.as_strided({count / length, length}, {length, 1}));
    check_last_rows(x.as_strided({count / length, length}, {1, count / length}));
  }

  // With the one at the end, just too few are negative to reach the middle.
  constexpr std::int64_t negative = count / 2 - 2;
  bench::fill_random(x.as_strided(negative, 1), 2, -100, 0);
  bench::fill_random(x.as_strided(count - negative, 1, negative), 3, 1, 100);
  copy_to_device(x.as_strided(5, 1, count - 5), std::vector<std::int8_t>{0, -128, 0, 127, 127});
  CHECK(gives<std::int8_t>(x, median, 0, count - 5));
  CHECK(gives<std::int8_t>(x, 1, -128, count - 4));
  CHECK(gives<std::int8_t>(x, count, 127, count - 2));
  CHECK(gives<std::int8_t>(x.as_strided(ops::max_slice_length, 0, count - 1), ops::max_slice_length, 127, 0));
}

TEST_CASE_FIXTURE(GpuSandbox, "a first selection can be captured in a graph, and replayed on new data") {
  const Stream stream;
  for (const auto [count, length] : {std::array{50, 20}, {20, 3000}, {2, 50'000}, {3, 200'000}}) {
    Slices slices = matrix(DType::float32, count, length, Order::columns, 0);
    const std::array results{slices.outputs(), slices.outputs()};
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
    slices.launch(results[0], median, stream);
    slices.launch(results[1], 7, stream);
    REQUIRE(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
    REQUIRE(cudaGraphInstantiate(&executable, graph, 0) == cudaSuccess);
    for (std::size_t seed = 1; seed < distribution_names.size(); seed += 3) {
      slices.refill(seed);
      REQUIRE(cudaGraphLaunch(executable, stream) == cudaSuccess);
      synchronize(stream);
      CHECK(slices.mistake_in(std::span{results}.first(1), median) == "");
      CHECK(slices.mistake_in(std::span{results}.last(1), 7) == "");
    }
    CHECK(cudaGraphExecDestroy(executable) == cudaSuccess);
    CHECK(cudaGraphDestroy(graph) == cudaSuccess);
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "selection gives the same on every run, back to back on two streams") {
  const std::array<Stream, 2> streams{Stream{}, Stream{}};
  for (const std::int64_t length : {30, 3000, 40'000, 100'000, 300'000}) {
    for (const Order order : orders) {
      const Slices slices = matrix(DType::float32, distributions, length, order, 1);
      std::vector<Selected> results;
      while (std::ssize(results) < repeats(20)) results.push_back(slices.outputs());
      for (std::size_t run = 0; run < results.size(); ++run) slices.launch(results[run], median, streams.at(run % 2));
      synchronize();
      CHECK(slices.mistake_in(results, median) == "");
    }
  }
}

}  // namespace kiln::test
