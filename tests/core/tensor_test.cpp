#include <array>
#include <random>
#include <set>

#include "support/support.hpp"

namespace kiln::test {
namespace {

std::array<float, 1000> memory;

std::multiset<const float*> addresses(const Tensor& tensor) {
  std::multiset<const float*> all;
  for (std::int64_t i = 0; i < tensor.shape()[0]; ++i) {
    for (std::int64_t j = 0; j < tensor.shape()[1]; ++j) {
      all.insert(static_cast<const float*>(tensor.data()) + i * tensor.strides()[0] + j * tensor.strides()[1]);
    }
  }
  return all;
}

}  // namespace

TEST_CASE("a tensor describes its memory") {
  const Tensor tensor{memory.data(), {2, 3, 4}};
  CHECK(to_string(tensor) == "float32[2, 3, 4]");
  CHECK(tensor.strides() == Extents{12, 4, 1});
  CHECK(tensor.size() == 24);
  CHECK(tensor.is_contiguous());
  CHECK_FALSE(tensor.as_strided({3, 2}, {1, 3}).is_contiguous());
  CHECK(tensor.as_strided(2, -1, 5).data() == &memory[5]);
  CHECK(Tensor{memory.data(), {}}.size() == 1);
  CHECK(Tensor{memory.data(), std::vector{4, 0}}.size() == 0);
  CHECK(Tensor{std::as_const(memory).data(), 4}.on_device(1).read_only());
}

TEST_CASE("an impossible tensor is refused") {
  float* data = memory.data();
  check_throws<ArgumentError>([&] { return Tensor{data, {2, -1}}; }, {"[2, -1]", "negative"});
  check_throws<ArgumentError>([&] { return Tensor{data, {2, 2}, 1}; }, {"differ in length"});
  check_throws<ArgumentError>([&] { return Tensor{data, {1LL << 40, 1LL << 40}}; }, {"too large"});
  check_throws<ArgumentError>([&] { return Tensor{data, std::vector<int>(9, 1)}; }, {"at most 8"});
}

TEST_CASE("overlap checks miss no overlap") {
  std::mt19937 random{1};
  const auto pick = [&](int low, int high) { return std::uniform_int_distribution{low, high}(random); };
  const auto any_view = [&] {
    return Tensor{memory.data() + pick(480, 520), {pick(0, 4), pick(1, 4)}, {pick(-6, 6), pick(-6, 6)}};
  };
  int found_apart = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const Tensor a = any_view();
    const Tensor b = any_view();
    const auto in_a = addresses(a);
    for (const float* address : in_a) REQUIRE((in_a.count(address) == 1 || a.may_overlap_itself()));
    for (const float* address : addresses(b)) REQUIRE((!in_a.contains(address) || a.may_overlap(b)));
    if (a.size() > 0) {
      REQUIRE(a.memory().data() == *in_a.begin());
      REQUIRE(a.memory().size() == (*in_a.rbegin() - *in_a.begin() + 1) * 4);
    }
    found_apart += !a.may_overlap(b) && !a.may_overlap_itself();
  }
  CHECK(found_apart > 500);
  CHECK_FALSE(Tensor{memory.data(), 4}.may_overlap(Tensor{memory.data() + 4, 4}));
}

}  // namespace kiln::test
