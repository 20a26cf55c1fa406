#include <kiln/bench/data.hpp>

#include <algorithm>
#include <bit>
#include <cmath>

#include <kiln/device.hpp>
#include <kiln/program.hpp>

#include "bench/strided.hpp"
#include "core/dtype_kinds.hpp"
#include "core/fail.hpp"
#include "core/immortal.hpp"
#include "embedded/bench/elements.cu.hpp"
#include "embedded/bench/strided.hpp.hpp"
#include "launch/context.hpp"

namespace kiln::bench {
namespace {

using detail::fail;

Strided strided(const Tensor& tensor) {
  Strided layout{.rank = static_cast<int>(tensor.rank()), .shape = {}, .strides = {}};
  std::ranges::copy(tensor.shape(), layout.shape);
  std::ranges::copy(tensor.strides(), layout.strides);
  return layout;
}

/// Runs a kernel of elements.cu over the tensor, after all earlier work on any stream, and waits for it.
template <class... Args>
void for_elements(const std::string& kernel, const Tensor& tensor, const Args&... arguments) {
  static const detail::Immortal<Program> program{
      "kiln/bench/elements.cu", std::string{embedded::bench_elements_cu},
      ProgramOptions{.headers = {{"bench/strided.hpp", std::string{embedded::bench_strided_hpp}}}}};
  constexpr int block = 256;
  const LaunchConfig config{.grid = std::min<std::int64_t>(ceil_div(tensor.size(), block), 1 << 16), .block = block};
  const detail::ContextScope scope{nullptr, tensor.device()};
  synchronize();
  program.value.kernel("kiln::bench::" + kernel)(tensor.dtype())
      .launch(config, tensor.size(), tensor, strided(tensor), arguments...);
  synchronize();
}

void check_alike(const Tensor& actual, const Tensor& expected) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    fail("cannot compare {} with {}", to_string(actual), to_string(expected));
  }
}

Extents position_of(std::int64_t index, const Extents& shape) {
  Extents position = shape;
  for (std::size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) position[axis] = index % shape[axis];
  return position;
}

/// Whichever of the types has the tensor's dtype.
template <class T, class... Others>
std::string first_element(const Tensor& tensor) {
  if constexpr (sizeof...(Others) > 0) {
    if (tensor.dtype() != dtype_of<T>) return first_element<Others...>(tensor);
  }
  using Printable = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
  return fmt::format("{}", static_cast<Printable>(to_vector<T>(tensor)[0]));
}

std::string element_at(const Tensor& tensor, const Extents& position) {
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < tensor.rank(); ++axis) offset += position[axis] * tensor.strides()[axis];
  return first_element<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t,
                       std::uint32_t, std::uint64_t, float16, bfloat16, float, double>(tensor.as_strided(1, 1, offset));
}

}  // namespace

void fill_random(const Tensor& tensor, std::uint64_t seed, double low, double high) {
  if (!std::isfinite(high - low) || low > high) fail("{} to {} is not a finite range", low, high);
  for_elements("fill_random", tensor, seed, low, high);
}

void fill_random(const Tensor& tensor, std::uint64_t seed) {
  if (tensor.dtype() == DType::bool_) return fill_random(tensor, seed, 0, 2);
  if (detail::is_float(tensor.dtype())) return fill_random(tensor, seed, -1, 1);
  fill_random(tensor, seed, detail::is_signed_integer(tensor.dtype()) ? -100 : 0, 100);
}

Tolerance default_tolerance(const Tensor& expected) {
  const auto scaled = [&](double relative, double absolute) {
    const Buffer largest{std::vector<std::uint64_t>{0}, 1, expected.device()};
    for_elements("find_largest", expected, largest);
    return Tolerance{relative, absolute * std::min(1.0, std::bit_cast<double>(to_vector<std::uint64_t>(largest)[0]))};
  };
  switch (expected.dtype()) {
    case DType::float16: {
      // Small values are subnormal, and one rounding of those is a fixed step.
      const Tolerance usual = scaled(1e-3, 1e-5);
      return {usual.relative, std::max(usual.absolute, 0x1p-24)};
    }
    case DType::bfloat16: return scaled(1.6e-2, 1e-5);
    case DType::float32: return scaled(1.3e-6, 1e-5);
    case DType::float64: return scaled(1e-7, 1e-7);
    default: return {};
  }
}

std::string mismatch(const Tensor& actual, const Tensor& expected, std::optional<Tolerance> tolerance) {
  check_alike(actual, expected);
  const auto [relative, absolute] = tolerance ? *tolerance : default_tolerance(expected);
  if (!std::isfinite(relative + absolute) || std::min(relative, absolute) < 0) {
    fail("a tolerance must be finite and not negative");
  }
  const Buffer found{std::vector<std::uint64_t>{0, ~std::uint64_t{0}}, 2, actual.device()};
  for_elements("find_mismatches", actual, expected, strided(expected), relative, absolute, found);
  const auto count_and_first = to_vector<std::uint64_t>(found);
  if (count_and_first[0] == 0) return "";
  const Extents position = position_of(static_cast<std::int64_t>(count_and_first[1]), actual.shape());
  return fmt::format("{} of {} elements differ; {} is {} and should be {}", count_and_first[0], actual.size(),
                     to_string(position), element_at(actual, position), element_at(expected, position));
}

void copy(const Tensor& destination, const Tensor& source) {
  if (destination.dtype() != source.dtype() || destination.shape() != source.shape() || destination.read_only())
    fail("cannot copy {} to {}{}", to_string(source), destination.read_only() ? "read-only " : "",
         to_string(destination));
  if (!destination.is_contiguous() || !source.is_contiguous() || source.size() == 0)
    return for_elements("copy", destination, source, strided(source));
  // This compiles nothing.
  const detail::ContextScope scope{nullptr, destination.device()};
  synchronize();
  detail::check(detail::driver().copy(reinterpret_cast<CUdeviceptr>(destination.data()),
                                      reinterpret_cast<CUdeviceptr>(source.data()),
                                      static_cast<std::size_t>(source.size()) * size_of(source.dtype()), nullptr),
                "copy a tensor");
  synchronize();
}

Buffer contiguous_copy(const Tensor& tensor) {
  const Buffer result{tensor.dtype(), tensor.shape(), tensor.device()};
  copy(result, tensor);
  return result;
}

void spoil(const Tensor& tensor, const Tensor& expected) {
  check_alike(tensor, expected);
  for_elements("spoil", tensor, expected, strided(expected));
}

}  // namespace kiln::bench
