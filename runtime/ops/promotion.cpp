#include "ops/promotion.hpp"

#include <bit>

#include "core/dtype_kinds.hpp"
#include "core/fail.hpp"

namespace kiln::detail {
namespace {

constexpr unsigned bit_of(DType dtype) { return 1U << static_cast<unsigned>(dtype); }

/// Within a kind and a signedness, DType's numbers rise with the size.
DType last_of(unsigned seen) { return static_cast<DType>(std::bit_width(seen) - 1); }

DType common_of(unsigned seen) {
  const DType last = last_of(seen);
  if (last == DType::bfloat16 && (seen & bit_of(DType::float16)) != 0) return DType::float32;
  const unsigned signed_ones = seen & (bit_of(DType::uint8) - bit_of(DType::int8));
  if (is_float(last) || is_signed_integer(last) || signed_ones == 0) return last;
  if (last == DType::uint64) fail("no dtype holds both uint64 and {}", name_of(last_of(signed_ones)));
  const auto wider =
      static_cast<DType>(static_cast<int>(last) - static_cast<int>(DType::uint8) + static_cast<int>(DType::int16));
  return last_of(signed_ones | bit_of(wider));
}

}  // namespace

int kind_of(DType dtype) {
  if (dtype == DType::bool_) return 0;
  return is_float(dtype) ? 2 : 1;
}

void Promotion::add(DType dtype, Rank rank) {
  if (rank == scalar && dtype != DType::bool_) dtype = is_float(dtype) ? DType::float32 : DType::int64;
  seen_[rank] |= bit_of(dtype);
}

DType Promotion::result() const {
  unsigned deciding = 0;
  for (const unsigned seen : seen_) {
    if (seen != 0 && (deciding == 0 || kind_of(last_of(seen)) > kind_of(last_of(deciding)))) deciding = seen;
  }
  return deciding != 0 ? common_of(deciding) : DType::float32;
}

}  // namespace kiln::detail
