#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include <kiln/kiln.hpp>

#include "embedded/bench/gemv_reference.cu.hpp"
#include "suites/common.hpp"
#include "suites/suites.hpp"

namespace kiln::suites {
namespace {

/// The sweep's non-zeros are spread too.
enum class Kind : std::uint8_t { spread, bunched, periodic, sweep };
constexpr std::array kind_names{"spread", "bunched", "periodic", "sweep"};

struct Shape {
  std::int64_t rows;
  std::int64_t columns;
  int percent_zeros;
  Kind kind = Kind::spread;
  std::int64_t batch = 1;
  DType dtype = DType::bfloat16;
};

/// relu(uniform - the share of zeros), or as many non-zeros laid out in another way.
std::vector<float> activations_of(const Shape& shape) {
  std::mt19937_64 random{static_cast<std::uint64_t>(shape.percent_zeros)};
  const double zeros = shape.percent_zeros / 100.0;
  std::vector<float> values;
  for (std::int64_t index = 0; index < shape.batch * shape.rows; ++index) {
    const std::int64_t period = shape.kind == Kind::periodic ? 128 : shape.rows;
    const double place = (static_cast<double>(index % period) + 0.5) / static_cast<double>(period);
    const bool is_spread = shape.kind == Kind::spread || shape.kind == Kind::sweep;
    values.push_back(static_cast<float>(std::max((is_spread ? uniform(random) : place) - zeros, 0.0)));
  }
  return values;
}

Buffer to_device(const std::vector<float>& values, const Extents& shape, DType dtype) {
  if (dtype == DType::float32) return Buffer{values, shape};
  if (dtype == DType::float16) return Buffer{std::vector<float16>(values.begin(), values.end()), shape};
  return Buffer{std::vector<bfloat16>(values.begin(), values.end()), shape};
}

bench::Trial trial_of(const Program& references, const Shape& shape, bool is_gated) {
  const auto [rows, columns, batch, dtype] = std::tuple{shape.rows, shape.columns, shape.batch, shape.dtype};
  const std::vector<float> values = activations_of(shape);
  std::vector<bool> is_needed(static_cast<std::size_t>(rows));
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (values[index] != 0) is_needed[index % is_needed.size()] = true;
  }
  const Buffer activations = to_device(values, {batch, rows}, dtype);
  const Buffer weight{dtype, {rows, columns}};
  const Buffer x{dtype, {batch, columns}};
  const Buffer y{dtype, {batch, is_gated ? rows : columns}};
  bench::fill_random(weight, 1);
  bench::fill_random(x, 2);

  const auto run = [=](StreamHandle stream) {
    is_gated ? ops::gated_gemv(y, activations, x, weight, 0, stream)
             : ops::sparse_gemv(y, activations, weight, 0, stream);
  };
  const auto reference = [=, size = Extents{rows, columns}] {
    const LaunchConfig config{.grid = {ceil_div(y.shape()[1], 32), y.shape()[0]}, .block = 32};
    is_gated ? references.kernel("gated_exactly")(y.dtype()).launch(config, y, activations, x, weight, size[0], size[1])
             : references.kernel("sparse_exactly")(y.dtype()).launch(config, y, activations, weight, size[0], size[1]);
  };
  const std::int64_t needed_elements = std::ranges::count(is_needed, true) * columns;
  return {.providers = {{"kiln", run}},
          .outputs = {y},
          .reference = reference,
          // A unit in the last place, and what float32 sums lose.
          .tolerance = bench::Tolerance{dtype == DType::bfloat16 ? 0x1p-7 : 0x1p-10, 1e-3},
          .traffic = bench::Traffic{.read = needed_elements * static_cast<std::int64_t>(size_of(dtype))}};
}

std::vector<Shape> standard_shapes() {
  std::vector<Shape> shapes;
  for (int zeros = 0; zeros < 100; zeros += 10) shapes.push_back({11008, 4096, zeros, Kind::sweep});
  for (const int zeros : {0, 50, 90}) {
    shapes.insert(shapes.end(), {{13824, 5120, zeros},
                                 {28672, 8192, zeros},
                                 {4096, 11008, zeros},
                                 {8192, 2048, zeros},
                                 {3072, 768, zeros},
                                 {1024, 256, zeros},
                                 {11008, 4095, zeros}});
    for (const DType dtype : {DType::float16, DType::float32}) shapes.push_back({11008, 4096, zeros, {}, 1, dtype});
    for (const int batch : {2, 4, 8}) shapes.push_back({11008, 4096, zeros, {}, batch});
  }
  for (const Kind kind : {Kind::bunched, Kind::periodic}) {
    shapes.insert(shapes.end(), {{11008, 4096, 50, kind}, {11008, 4096, 90, kind}});
  }
  return shapes;
}

/// Widths of 256 to 8192, with 2 to 5 times as many rows, in multiples of 64 as models' are.
std::vector<Shape> random_shapes(std::uint64_t seed) {
  constexpr int count = 30;
  std::mt19937_64 random{seed};
  std::vector<Shape> shapes;
  for (int n = 0; n < count; ++n) {
    const double columns = log_uniform(random, 256, 8192);
    // Each has its own share of zeros, so that no two are the same.
    shapes.push_back({std::lround(columns * log_uniform(random, 2, 5) / 64) * 64, std::lround(columns / 64) * 64,
                      98 - n - n * n * 2 / 25, static_cast<Kind>(n % static_cast<int>(Kind::sweep))});
  }
  return shapes;
}

std::vector<bench::Case> cases_of(std::optional<std::uint64_t> seed, bool is_gated) {
  const Program references{"gemv_reference.cu", std::string{embedded::bench_gemv_reference_cu}};
  std::vector<bench::Case> cases;
  for (const Shape& shape : seed ? random_shapes(*seed) : standard_shapes()) {
    const std::string kind = kind_names.at(static_cast<std::size_t>(shape.kind));
    cases.push_back({fmt::format("{}x{}x{} {} {}% {}", shape.batch, shape.rows, shape.columns, name_of(shape.dtype),
                                 shape.percent_zeros, kind),
                     [=] { return trial_of(references, shape, is_gated); },
                     {{"batch", std::to_string(shape.batch)},
                      {"rows", std::to_string(shape.rows)},
                      {"columns", std::to_string(shape.columns)},
                      {"dtype", std::string{name_of(shape.dtype)}},
                      {"zeros", std::to_string(shape.percent_zeros)},
                      {"kind", kind}}});
  }
  return cases;
}

}  // namespace

std::vector<bench::Case> gated_gemv_cases(std::optional<std::uint64_t> seed) { return cases_of(seed, true); }
std::vector<bench::Case> sparse_gemv_cases(std::optional<std::uint64_t> seed) { return cases_of(seed, false); }

}  // namespace kiln::suites
