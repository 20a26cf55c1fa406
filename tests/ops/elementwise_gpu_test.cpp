#include <cuda_runtime_api.h>

#include <cmath>
#include <limits>

#include <kiln/bench/data.hpp>

#include "support/elementwise.hpp"
#include "support/gpu.hpp"
#include "support/guarded.hpp"

namespace kiln::test {
namespace {

using Values = std::vector<std::int64_t>;

/// A tensor of whole numbers from 0 to 10, which every dtype but bool holds, as it does their squares.
struct Filled {
  Filled(DType dtype, const Strided& layout, const Extents& shape, LayoutDice& dice)
      : guarded{dtype, layout.shape, layout.strides, layout.offset} {
    Values own(static_cast<std::size_t>(guarded.tensor().size()));
    for (std::int64_t& value : own) value = dice.below(dtype == DType::bool_ ? 2 : 11);
    guarded.fill(own);
    const Strided numbered{layout.shape, Tensor{nullptr, dtype, layout.shape}.strides()};
    for_each_offset(numbered, shape, [&](std::int64_t at) { values.push_back(own[static_cast<std::size_t>(at)]); });
  }

  Guarded guarded;
  /// Broadcast to the shape.
  Values values;
};

template <class Function>
Values combined(const Filled& x, const Filled& y, const Function& function) {
  Values values(x.values.size());
  std::ranges::transform(x.values, y.values, values.begin(), function);
  return values;
}

std::string describe(const Tensor& tensor) { return to_string(tensor) + to_string(tensor.strides()) + " "; }

void check_fuzzed_layouts(unsigned seed, int count, std::int64_t least_elements) {
  const ops::Elementwise op{"s = int(a * x + y); if (x > y) m = int(x); else m = int(y);", {"s", "m"}};
  LayoutDice dice{seed};
  for (int n = 0; n < count; ++n) {
    const Extents shape = dice.shape(least_elements + dice.below(least_elements));
    const DType usual = all_dtypes.at(static_cast<std::size_t>(1 + n % 12));
    const auto dtype = [&] { return dice.one_in(8) ? DType::float32 : usual; };
    const Strided first = dice.layout(shape, false);
    const Filled x{dtype(), dice.one_in(2) ? first : dice.layout(shape, true), shape, dice};
    const Filled y{dice.one_in(12) ? DType::bool_ : dtype(), dice.layout(shape, true), shape, dice};
    const Filled s{dtype(), first, shape, dice};
    const Filled m{dtype(), dice.one_in(5) ? dice.layout(shape, false) : first, shape, dice};
    INFO(n, ": ", describe(s.guarded.tensor()), describe(m.guarded.tensor()), describe(x.guarded.tensor()),
         describe(y.guarded.tensor()));
    op({{"s", s.guarded.tensor()},
        {"m", m.guarded.tensor()},
        {"a", 11},
        {"x", x.guarded.tensor()},
        {"y", y.guarded.tensor()}});
    CHECK(s.guarded.holds(combined(x, y, [](auto one, auto other) { return 11 * one + other; })));
    CHECK(m.guarded.holds(combined(x, y, [](auto one, auto other) { return std::max(one, other); })));
  }
}

void check_add(DType dtype, const Strided& for_out, const Strided& for_x, const Strided& for_y, DType other) {
  LayoutDice dice{1};
  const Filled x{dtype, for_x, for_out.shape, dice};
  const Filled y{other, for_y, for_out.shape, dice};
  const Guarded out{ops::add_result(x.guarded.tensor(), y.guarded.tensor()).dtype, for_out.shape, for_out.strides,
                    for_out.offset};
  INFO(describe(out.tensor()), describe(x.guarded.tensor()), describe(y.guarded.tensor()));
  ops::add(out.tensor(), x.guarded.tensor(), y.guarded.tensor());
  CHECK(out.holds(combined(x, y, std::plus{})));
}

/// Dense, with the axes from the outermost in memory to the innermost.
Strided ordered(const Extents& shape, const std::vector<std::size_t>& order, std::int64_t offset = 0) {
  Strided layout{shape, shape, offset};
  std::int64_t stride = 1;
  for (const std::size_t axis : order | std::views::reverse)
    layout.strides[axis] = std::exchange(stride, stride * shape[axis]);
  return layout;
}

/// Of narrow elements, in rows that do not start where vectors do.
void check_ragged_transposes() {
  for (const DType dtype : {DType::int8, DType::float16}) {
    const auto check = [&](const Extents& shape, const std::vector<std::size_t>& order, std::int64_t offset) {
      const Strided plain{shape, Tensor{nullptr, dtype, shape}.strides(), offset};
      check_add(dtype, plain, plain, ordered(shape, order, 3), dtype);
    };
    check({1537, 1471}, {1, 0}, 0);
    check({1536, 1472}, {1, 0}, 5);
    check({16'001, 137}, {1, 0}, 1);
    check({13, 170'001}, {1, 0}, 1);
    check({17, 7000, 19}, {2, 1, 0}, 0);
    check({5, 67, 6601}, {0, 2, 1}, 0);
    check({901, 830, 3}, {1, 0, 2}, 2);
    check({601, 530, 7}, {1, 0, 2}, 0);
    check({401, 330, 16}, {1, 0, 2}, 0);
    check({7, 5, 9, 6, 7, 5, 6, 7}, {7, 6, 5, 4, 3, 2, 1, 0}, 0);
  }
  const Extents shape{1537, 1471};
  const Strided padded{shape, {1475, 1}, 7};
  check_add(DType::int16, padded, ordered(shape, {1, 0}), {shape, {-1, 1600}}, DType::int8);
  check_add(DType::int16, padded, ordered(shape, {1, 0}), {shape, {1, -1600}}, DType::int8);
  check_add(DType::int16, padded, ordered(shape, {1, 0}), padded, DType::int8);

  LayoutDice dice{5};
  const Filled x{DType::uint8, padded, shape, dice};
  const Filled y{DType::uint8, ordered(shape, {1, 0}), shape, dice};
  const Guarded sum{DType::int16, shape, padded.strides, padded.offset};
  ops::Elementwise{"sum = x + y; product = a * x * y;", {"sum", "product"}}({{"sum", sum.tensor()},
                                                                             {"product", x.guarded.tensor()},
                                                                             {"a", 2},
                                                                             {"x", x.guarded.tensor()},
                                                                             {"y", y.guarded.tensor()}});
  CHECK(sum.holds(combined(x, y, std::plus{})));
  CHECK(x.guarded.holds(combined(x, y, [](auto one, auto other) { return 2 * one * other; })));
}

template <class T>
std::vector<T> added(const std::vector<T>& x, const ops::Operand& y) {
  const Buffer buffer{x};
  ops::add(buffer, buffer, y);
  return to_vector<T>(buffer);
}

}  // namespace

TEST_CASE_FIXTURE(GpuSandbox, "elementwise matches the host on small fuzzed layouts") {
  check_fuzzed_layouts(1, 24, 2);
  check_fuzzed_layouts(2, 72, 600);
}

TEST_CASE_FIXTURE(GpuSandbox, "elementwise matches the host on fuzzed layouts that are large enough for tiles") {
  check_fuzzed_layouts(3, 96, 1 << 18);
}

TEST_CASE_FIXTURE(GpuSandbox, "elementwise add is right at every length and alignment around a vector") {
  for (const DType dtype : {DType::int8, DType::float32}) {
    for (const int length : {0, 1, 2, 3, 4, 15, 16, 17, 31, 47, 1023, 1025}) {
      for (const auto [out, x] : {std::array{0, 0}, {1, 1}, {15, 15}, {3, 0}, {0, 5}}) {
        check_add(dtype, {length, 1, out}, {length, 1, x}, {{}, {}}, dtype);
      }
    }
    check_add(dtype, {{}, {}}, {{}, {}}, {{}, {}}, dtype);
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "elementwise add is right on transposes of each kind") {
  for (const DType dtype : {DType::int8, DType::bfloat16, DType::float32, DType::int64}) {
    for (const auto [m, n] :
         {std::array{400, 1104}, {401, 1103}, {3, 90'001}, {9, 30'000}, {16, 17'008}, {17'008, 16}, {90'000, 3}}) {
      const Strided plain{{m, n}, {n, 1}};
      check_add(dtype, plain, plain, {{m, n}, {1, m}}, dtype);
      check_add(dtype, plain, {{m, n}, {1, m}}, {{m, 1}, {1, 0}}, dtype);
    }
    const Strided image{{300, 400, 3}, {1200, 3, 1}};
    check_add(dtype, image, image, {image.shape, {3, 900, 1}}, dtype);
    for (const auto [m, n] : {std::array{25, 55}, {32, 16}}) {
      const Strided batch{{701, m, n}, {m * n, n, 1}};
      check_add(dtype, batch, batch, {batch.shape, {m * n, 1, m}}, dtype);
      check_add(dtype, batch, batch, {{m, n}, {1, m}}, dtype);
    }
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "elementwise add is right on sparse inputs, and in the largest tiles") {
  const Strided plain{{301, 203}, {203, 1}};
  for (const Extents& strides : {Extents{1015, 5}, {8, 2408}, {-6496, 32}})
    check_add(DType::float32, plain, plain, {plain.shape, strides}, DType::float32);
  const Strided large{{1537, 1471}, {1471, 1}};
  check_add(DType::float32, large, large, {large.shape, {1, 1537}}, DType::float32);
}

TEST_CASE_FIXTURE(GpuSandbox, "elementwise is right on short rows") {
  for (const DType dtype : {DType::int8, DType::float16, DType::float32}) {
    const auto check = [&](const Extents& shape, const std::vector<std::size_t>& order) {
      const Strided plain{shape, Tensor{nullptr, dtype, shape}.strides()};
      check_add(dtype, plain, plain, ordered(shape, order, 3), dtype);
    };
    for (const int length : {16, 17, 31, 32, 33, 49, 96, 129, 241, 256})
      check({(1 << 18) / length + 7, length}, {1, 0});
    check({901, 17, 19}, {0, 2, 1});
    check({21, 31, 20, 23}, {1, 0, 3, 2});
    check({37, 151, 96}, {1, 2, 0});
  }
  const Extents shape{5401, 49};
  const Strided plain{shape, {49, 1}};
  check_add(DType::int32, plain, ordered(shape, {1, 0}), {shape, {-1, 6000}}, DType::int8);
  check_add(DType::int16, plain, ordered(shape, {1, 0}), {49, 1}, DType::int16);
  check_add(DType::int16, {{5401, 64}, {80, 1}}, {{5401, 64}, {2, -20'000}}, {{5401, 1}, {1, 0}}, DType::int16);

  LayoutDice dice{6};
  const Filled x{DType::int16, plain, shape, dice};
  const Filled y{DType::int16, ordered(shape, {1, 0}), shape, dice};
  ops::add(x.guarded.tensor(), x.guarded.tensor(), y.guarded.tensor());
  CHECK(x.guarded.holds(combined(x, y, std::plus{})));
}

TEST_CASE_FIXTURE(GpuSandbox, "elementwise add is right at the ends of long dense tensors") {
  for (const auto [length, offset] :
       {std::array{1 << 19, 0}, {(1 << 19) + 1027, 3}, {(1 << 21) + 516, 0}, {(1 << 21) + 5, 1}}) {
    const Strided layout{length, 1, offset};
    check_add(DType::float32, layout, layout, layout, DType::float32);
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "elementwise is right on ragged transposes") { check_ragged_transposes(); }

TEST_CASE_FIXTURE(GpuSandbox, "elementwise is right on ragged transposes on its portable path") {
  in_new_process({{"KILN_PORTABLE", "1"}}, check_ragged_transposes);
}

TEST_CASE_FIXTURE(GpuSandbox, "elementwise add and square wrap integers around, and round floats once") {
  CHECK(added<std::int8_t>({127, -128, 5}, 1) == std::vector<std::int8_t>{-128, -127, 6});
  CHECK(added<int>({std::numeric_limits<int>::max()}, 1) == std::vector{std::numeric_limits<int>::min()});
  CHECK(added<std::uint64_t>({~0ULL}, 2) == std::vector<std::uint64_t>{1});
  CHECK(added<double>({1}, 0x1p-40) == std::vector{1 + 0x1p-40});
  // As a float16, the scalar would be 1, and 2049 would round down to even.
  CHECK(added<float16>({float16{2048.0F}}, 1.0004)[0] == 2050.0F);
  // An integer tensor does become a float16 first.
  const Buffer integer{std::vector{2049}};
  CHECK(added<float16>({float16{1.0F}}, integer)[0] == 2048.0F);

  const Buffer shorts{std::vector<std::uint16_t>{65535, 256}};
  ops::square(shorts, shorts);
  CHECK(to_vector<std::uint16_t>(shorts) == std::vector<std::uint16_t>{1, 0});
  const Buffer flags{std::array{true, true, false}};
  const Buffer wide{DType::int32, 3};
  ops::add(wide, flags, flags);
  CHECK(to_vector<int>(wide) == std::vector{1, 1, 0});

  const Buffer half{std::vector{float16{0.01F}}};
  ops::Elementwise{"x * a"}({{"out", half}, {"x", half}, {"a", 65536}});
  CHECK(to_vector<float16>(half)[0] == 655.5F);
}

TEST_CASE_FIXTURE(GpuSandbox, "elementwise writes in place, and to views that interleave with its inputs") {
  const Buffer pairs{std::vector{1, 2, 3, 4, 5, 6}};
  const Tensor even = pairs.as_strided(3, 2);
  const Tensor odd = pairs.as_strided(3, 2, 1);
  ops::Elementwise{"s = x + y; d = x - y;", {"s", "d"}}({{"s", odd}, {"d", even}, {"x", even}, {"y", odd}});
  CHECK(to_vector<int>(pairs) == std::vector{-1, 3, -1, 7, -1, 11});
}

TEST_CASE_FIXTURE(GpuSandbox, "elementwise takes as many operands as its limit, and several transposed ones") {
  for (const std::size_t count : {std::size_t{5}, ops::max_elementwise_operands - 1}) {
    LayoutDice dice{2};
    const Filled x{DType::int32, {{512, 512}, {1, 512}}, {512, 512}, dice};
    const Guarded out{DType::int32, {512, 512}, {512, 1}};
    std::vector<std::string> names(count);
    std::vector<ops::NamedOperand> operands{{"out", out.tensor()}};
    std::string text = "0";
    for (std::string& name : names) {
      name = "x" + std::to_string(operands.size());
      text += " + " + name;
      operands.push_back({name, x.guarded.tensor()});
    }
    ops::Elementwise{text}(operands);
    CHECK(out.holds(combined(x, x, [&](auto value, auto) { return value * std::ssize(names); })));
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "elementwise reaches large offsets, in each kind of kernel") {
  constexpr std::int64_t far = std::int64_t{1} << 31;
  const Buffer x{DType::int8, far + (1 << 21)};
  bench::fill_random(x, 1);
  for (const auto [m, n] : {std::array{1, 1000}, {512, 512}, {511, 513}, {1537, 701}, {5401, 49}}) {
    const Buffer out{DType::int8, {2, m, n}};
    const Tensor from = x.as_strided(out.shape(), {far, 1, m});
    fill_bytes(out, 101);
    ops::Elementwise{"x"}({{"out", out}, {"x", from}});
    CHECK(bench::mismatch(out, from) == "");
  }
}

TEST_CASE_FIXTURE(HugeSandbox, "elementwise takes more than 2^31 elements") {
  constexpr std::int64_t count = (std::int64_t{1} << 31) + 512;
  const Buffer x{DType::int8, count};
  const Buffer out{DType::int8, count};
  bench::fill_random(x, 1);
  const ops::Elementwise copy{"x"};
  const auto check_copies = [&](const Tensor& to, const Tensor& from) {
    fill_bytes(out, 101);
    copy({{"out", to}, {"x", from}});
    CHECK(bench::mismatch(to, from) == "");
  };
  check_copies(out, x);
  const Extents shape{512, count / 512};
  check_copies(out.as_strided(shape, {shape[1], 1}), x.as_strided(shape, {1, 512}));
  const Extents ragged{511, count / 511};
  check_copies(out.as_strided(ragged, {ragged[1], 1}), x.as_strided(ragged, {1, 511}));
  const Extents short_rows{count / 49, 49};
  check_copies(out.as_strided(short_rows, {49, 1}), x.as_strided(short_rows, {1, short_rows[0]}));
  check_copies(out.as_strided(2, count - 1), x.as_strided(2, 1 - count, count - 1));
}

TEST_CASE_FIXTURE(GpuSandbox, "with only its precompiled variants, elementwise is right on any layout and dtypes") {
  in_new_process({}, [] {
    const auto texts = std::map<std::string, std::string>{{"expression", "x - y"}, {"inputs", "x, y"}};
    for (const Variant& variant : ops::add_op().variants({})) variant.compile(device_info().target);
    for (const Variant& variant : ops::elementwise_op().variants({.texts = texts}))
      variant.compile(device_info().target);
    change_settings([](Settings& settings) { settings.compile = CompilePolicy::forbid; });
    LayoutDice dice{4};
    for (const DType one : all_dtypes) {
      for (const DType other : {DType::uint8, DType::float16, DType::float64}) {
        const Extents shape = dice.shape(3000);
        check_add(one, dice.layout(shape, false), dice.layout(shape, false), dice.layout(shape, true), other);
      }
    }
    CHECK(added<float16>({float16{2048.0F}}, 1.0004)[0] == 2050.0F);
    CHECK(added<std::int8_t>({127}, 1)[0] == -128);

    const Filled x{DType::float16, {{50, 70}, {1, 51}}, {50, 70}, dice};
    const Filled y{DType::float16, {70, -2}, {50, 70}, dice};
    const Guarded out{DType::float16, {50, 70}, {71, 1}};
    ops::Elementwise{"x - y"}({{"out", out.tensor()}, {"x", x.guarded.tensor()}, {"y", y.guarded.tensor()}});
    CHECK(out.holds(combined(x, y, std::minus{})));
  });
}

TEST_CASE_FIXTURE(GpuSandbox, "a first elementwise call can be captured in a graph") {
  const Buffer x{std::vector{1.0F, 2.0F}};
  const Stream stream;
  const ops::Elementwise doubled{"a * x"};
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
  doubled({{"out", x}, {"a", 2}, {"x", x}}, stream);
  REQUIRE(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
  REQUIRE(cudaGraphInstantiate(&executable, graph, 0) == cudaSuccess);
  for (int n = 0; n < 3; ++n) REQUIRE(cudaGraphLaunch(executable, stream) == cudaSuccess);
  CHECK(to_vector<float>(x, stream) == std::vector{8.0F, 16.0F});
}

}  // namespace kiln::test
