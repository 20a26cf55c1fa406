#include "ops/elementwise_plan.hpp"

#include "support/elementwise.hpp"

namespace kiln::test {
namespace {

using namespace ops::elementwise;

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

TEST_CASE("the planner takes 64-bit indices only for numbers or offsets near 2^31") {
  const Strided two{2, 1};
  CHECK(planned({two, two, {2, 1 << 30}}).arguments[2] == 0);
  CHECK(planned({two, two, {2, -(std::int64_t{1} << 31)}}).arguments[2] == 1);
  CHECK(planned({Strided{{1 << 16, 1 << 15}, {1 << 15, 1}}, {}, {}}).arguments[2] == 1);
}

TEST_CASE("a block's threads cover the planner's tiles in both directions") {
  LayoutDice dice{3};
  int tiled = 0;
  for (std::size_t n = 0; n < 20'000; ++n) {
    const Extents shape = dice.shape(std::int64_t{1} << (18 + n % 8));
    const Launch launch =
        planned({dice.layout(shape, false), dice.layout(shape, true), dice.layout(shape, true)}, all_dtypes.at(n % 13));
    if (!launch.is_tile || launch.arguments[2] != 0) continue;
    ++tiled;
    TileHeader<int> header{};
    std::memcpy(&header, launch.bytes.data() + 3 * sizeof(std::uint64_t), sizeof header);
    const int width = launch.arguments[1];
    for (const auto& [side, other] : {std::pair{header.along, header.across}, {header.across, header.along}}) {
      REQUIRE(side.lines >= 1);
      REQUIRE(side.lines * side.threads <= max_threads);
      REQUIRE(side.lines * launch.arguments[4] >= other.extent);
      REQUIRE(side.extent % width == 0);
      REQUIRE(side.tiles.size * side.extent >= side.size);
    }
  }
  CHECK(tiled > 2000);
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
        static_cast<std::uint64_t>(__uint128_t{number} * static_cast<std::uint64_t>(wide.multiplier) >> 64);
    REQUIRE(((high + number) >> wide.shift) == number / size);
    if (size >= 1U << 31) continue;
    const auto narrow = divisor_for<std::int32_t>(static_cast<std::int64_t>(size));
    const std::uint64_t small = number % (1U << 31);
    REQUIRE((((small * static_cast<std::uint32_t>(narrow.multiplier) >> 32) + small) >> narrow.shift) == small / size);
  }
}

}  // namespace kiln::test
