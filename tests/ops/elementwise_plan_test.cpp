#include "ops/elementwise_plan.hpp"

#include "support/elementwise.hpp"

namespace kiln::test {
namespace {

using namespace ops::elementwise;
using ops::Divisor;
using ops::divisor_for;

/// Plans for an output and two inputs. No memory is touched.
Launch planned(const std::array<Strided, 3>& layouts, DType dtype = DType::float32) {
  std::vector<Tensor> tensors;
  tensors.reserve(layouts.size());
  for (const Strided& layout : layouts)
    tensors.push_back(Tensor{nullptr, dtype, 1}.as_strided(layout.shape, layout.strides, layout.offset));
  const detail::IterationSpace space{layouts[0].shape,
                                     std::array<const Tensor*, 3>{tensors.data(), &tensors[1], &tensors[2]}};
  std::vector<Slot> slots;
  for (std::size_t operand = 0; operand < 3; ++operand) {
    slots.push_back(tensor_slot(tensors[operand], space.starts[operand]));
  }
  return plan({space, slots, 1, std::nullopt});
}

/// The width, and each operand's access.
std::vector<int> choices_of(const Launch& launch) {
  std::vector<int> choices{launch.arguments[1]};
  for (const int code : launch.template_arguments().subspan(fixed_arguments))
    choices.push_back(code % output_unit / access_unit);
  return choices;
}

constexpr std::size_t words_bytes = 3 * sizeof(std::uint64_t);

template <class T>
T read_at(const Launch& launch, std::size_t offset) {
  T value{};
  std::memcpy(&value, launch.parameter().subspan(offset).data(), sizeof value);
  return value;
}

/// Returns how many were of that kind, with 32-bit indices.
template <class Header>
int for_fuzzed_plans(Kind kind, const std::function<void(const Launch&, const Header&)>& check) {
  LayoutDice dice{3};
  int count = 0;
  for (std::size_t n = 0; n < 20'000; ++n) {
    const Extents shape = dice.shape(std::int64_t{1} << (18 + n % 8));
    const Strided out = dice.layout(shape, false);
    const Launch launch = planned({out, dice.one_in(2) ? out : dice.layout(shape, true), dice.layout(shape, true)},
                                  all_dtypes.at(n % 13));
    if (launch.kind != kind || launch.arguments[2] != 0) continue;
    ++count;
    check(launch, read_at<Header>(launch, words_bytes));
  }
  return count;
}

}  // namespace

TEST_CASE("the planner gives each operand the widest access that its layout allows") {
  const Strided plain{{512, 512}, {512, 1}};
  const auto for_y = [&](const Strided& y, DType dtype = DType::float32) {
    return choices_of(planned({plain, plain, y}, dtype));
  };
  CHECK(for_y(plain) == std::vector<int>{4, dense, dense, dense});
  CHECK(for_y(plain, DType::int8) == std::vector<int>{16, dense, dense, dense});
  CHECK(for_y({512, 1}) == std::vector<int>{4, dense, dense, rows});
  CHECK(for_y({{512, 1}, {1, 1}}) == std::vector<int>{4, dense, dense, repeated});
  CHECK(for_y({plain.shape, plain.strides, 1}) == std::vector<int>{4, dense, dense, gathered});
  CHECK(for_y({plain.shape, {1, 512}}) == std::vector<int>{4, rows, rows, transposed});
  CHECK(for_y({plain.shape, {1, 513}}) == std::vector<int>{1, rows, rows, transposed});
  const Strided backwards{1001, -1, 1003};
  CHECK(choices_of(planned({backwards, backwards, backwards})) == std::vector<int>{4, dense, dense, dense});
  CHECK(choices_of(planned({Strided{9, 2}, {9, 1}, {9, 1}})) == std::vector<int>{1, gathered, dense, dense});
}

TEST_CASE("the planner skews the tiles of large transposes whose narrow elements have no aligned vectors") {
  const auto kind_for = [](std::int64_t side, DType dtype) {
    const Strided plain{{side, side}, {side, 1}};
    return planned({plain, plain, {plain.shape, {1, side}}}, dtype).kind;
  };
  CHECK(kind_for(4095, DType::int8) == Kind::skewed);
  CHECK(kind_for(4095, DType::bfloat16) == Kind::skewed);
  CHECK(kind_for(4096, DType::bfloat16) == Kind::tile);
  CHECK(kind_for(4095, DType::float32) == Kind::tile);
  CHECK(kind_for(99, DType::bfloat16) == Kind::walk);
}

TEST_CASE("the planner takes short rows in bands, unless gathering them is cheap") {
  const auto plan_for = [](const Extents& shape, const Extents& strides, DType dtype) {
    const Strided plain{shape, Tensor{nullptr, dtype, shape}.strides()};
    return planned({plain, plain, {shape, strides}}, dtype);
  };
  CHECK(choices_of(plan_for({60'001, 49}, {1, 60'001}, DType::int8)) == std::vector<int>{16, dense, dense, transposed});
  CHECK(plan_for({60'001, 256}, {1, 60'001}, DType::int8).kind == Kind::band);
  CHECK(plan_for({60'001, 257}, {1, 60'001}, DType::int8).kind == Kind::skewed);
  CHECK(plan_for({60'000, 256}, {1, 60'000}, DType::int8).kind == Kind::tile);
  CHECK(plan_for({5000, 17, 19}, {323, 1, 17}, DType::bfloat16).kind == Kind::band);
  CHECK(choices_of(plan_for({5000, 17, 19}, {323, 1, 17}, DType::int8)) ==
        std::vector<int>{16, dense, dense, gathered});
  CHECK(choices_of(plan_for({999, 30, 16}, {1, 0, 999}, DType::float32)) ==
        std::vector<int>{4, dense, dense, gathered});
}

TEST_CASE("the planner walks where a transposed row is read again and again, or a small job's other input is sparse") {
  const auto kind_for = [](std::int64_t repeats, std::int64_t spacing) {
    const Strided plain{{40, repeats, 500}, {repeats * 500, 500, 1}};
    return planned({plain, plain, {{40, 1, 500}, {1, 0, spacing}}}).kind;
  };
  CHECK(kind_for(380, 41) == Kind::walk);
  CHECK(kind_for(380, 64) != Kind::walk);
  CHECK(kind_for(30, 41) != Kind::walk);

  const auto kind_with_step = [](std::int64_t side, std::int64_t step) {
    const Extents shape{side, side};
    return planned({Strided{shape, {side, 1}}, {shape, {side * step, step}}, {shape, {1, side}}}).kind;
  };
  CHECK(kind_with_step(1000, 8) == Kind::walk);
  CHECK(kind_with_step(1000, 2) == Kind::tile);
  CHECK(kind_with_step(2000, 8) == Kind::tile);
}

TEST_CASE("the planner gives a thread fewer elements the more each one fetches") {
  const auto elements_with_step = [](std::int64_t step) {
    const Strided plain{100'000, 1};
    return planned({plain, plain, {100'000, step}}).arguments[4];
  };
  CHECK(elements_with_step(2) == 4);
  CHECK(elements_with_step(-4) == 2);
  CHECK(elements_with_step(32) == 1);
}

TEST_CASE("the planner's bands cover all elements, and start with whole vectors") {
  const int checked = for_fuzzed_plans<BandHeader<int>>(Kind::band, [](const Launch& launch, const auto& header) {
    const int length = read_at<Divisor<int>>(launch, words_bytes + sizeof header).size;
    const int thread_elements = launch.arguments[1] * launch.arguments[4];
    const int parts = header.threads / header.rows.size;
    REQUIRE(header.threads <= max_threads);
    REQUIRE(header.rows.size * length % launch.arguments[1] == 0);
    REQUIRE(launch.blocks * header.rows.size * length >= header.count);
    REQUIRE(header.columns <= thread_elements);
    REQUIRE(parts * header.columns >= length);
    REQUIRE((parts - 1) * header.columns < length);
    REQUIRE(launch.shared_bytes <= 65536);
  });
  CHECK(checked > 50);
}

TEST_CASE("the planner's tiles take several matrices of a batch where one is small") {
  const auto blocks_for = [](std::int64_t matrices) {
    const Strided batch{{matrices, 25, 55}, {1375, 55, 1}};
    const Launch launch = planned({batch, batch, {batch.shape, {1375, 1, 25}}}, DType::float64);
    REQUIRE(launch.kind == Kind::tile);
    return launch.blocks;
  };
  CHECK(blocks_for(2000) < 2000 / 2);
  // A small job's tiles are half as large.
  CHECK(blocks_for(1000) < 1000);
}

TEST_CASE("the planner takes 64-bit indices only for numbers or offsets near 2^31") {
  const Strided two{2, 1};
  CHECK(planned({two, two, {2, 1 << 30}}).arguments[2] == 0);
  CHECK(planned({two, two, {2, -(std::int64_t{1} << 31)}}).arguments[2] == 1);
  CHECK(planned({Strided{{1 << 16, 1 << 15}, {1 << 15, 1}}, {}, {}}).arguments[2] == 1);
}

TEST_CASE("a block's threads cover the planner's tiles in both directions") {
  const int checked = for_fuzzed_plans<TileHeader<int>>(Kind::tile, [](const Launch& launch, const auto& header) {
    const auto& [along, across, rank] = header.tiling;
    for (const auto& [side, lines, other] :
         {std::tuple{along, header.shape.along, across}, {across, header.shape.across, along}}) {
      REQUIRE(lines.lines >= 1);
      REQUIRE(lines.lines * lines.threads <= max_threads);
      REQUIRE(lines.lines * launch.arguments[4] >= other.extent);
      REQUIRE(side.extent % launch.arguments[1] == 0);
      REQUIRE(side.tiles.size * side.extent >= side.size);
    }
  });
  CHECK(checked > 2000);
}

TEST_CASE("the planner's skewed tiles reach the ends of shifted rows, and fit their block") {
  const int checked =
      for_fuzzed_plans<SkewedHeader<int, 3>>(Kind::skewed, [](const Launch& launch, const auto& header) {
        const auto& [along, across, rank] = header.tiling;
        const SkewedShape<int>& shape = header.shape;
        const int inner = read_at<Divisor<int>>(launch, words_bytes + sizeof header).size;
        REQUIRE(shape.halo * inner >= shape.skew_mask);
        REQUIRE(along.tiles.size * along.extent >= along.size + shape.halo);
        REQUIRE(across.tiles.size * across.extent >= across.size);
        REQUIRE(shape.all_lines * shape.lanes.size * launch.arguments[1] == along.extent * inner * across.extent);
        REQUIRE(shape.lines >= 1);
        REQUIRE(shape.chunk_lines >= 1);
        REQUIRE(shape.pitch >= shape.chunks.size * chunk_bytes);
        // Places within a plane have 16 bits.
        REQUIRE(launch.shared_bytes <= 65536);
      });
  CHECK(checked > 100);
}

TEST_CASE("division by multiplication is exact up to half of the index's range") {
  std::mt19937_64 random{4};
  for (int n = 0; n < 100'000; ++n) {
    const std::uint64_t size = 1 + (random() >> (2 + n % 62));
    const std::uint64_t number = n % 3 == 0 ? ~0ULL >> 1
                                            : (random() >> 1) / size * size - (n % 3 == 1          ? 0
                                                                               : size < 1ULL << 40 ? 1
                                                                                                   : 0);
    const auto wide = divisor_for<std::int64_t>(static_cast<std::int64_t>(size));
    const auto high =
        static_cast<std::uint64_t>(__uint128_t{number} * 2 * static_cast<std::uint64_t>(wide.multiplier) >> 64);
    REQUIRE((high >> wide.shift) == number / size);
    if (size >= 1U << 31) continue;
    const auto narrow = divisor_for<std::int32_t>(static_cast<std::int64_t>(size));
    const std::uint64_t small = number % (1U << 31);
    REQUIRE((2 * small * static_cast<std::uint32_t>(narrow.multiplier) >> 32 >> narrow.shift) == small / size);
  }
}

}  // namespace kiln::test
