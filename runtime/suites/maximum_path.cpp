#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include <kiln/kiln.hpp>

#include "suites/common.hpp"
#include "suites/maximum_path_reference.hpp"
#include "suites/suites.hpp"

namespace kiln::suites {
namespace {

/// How a case differs from float32 scores of full length, text first, with a path to write.
enum class Kind : std::uint8_t { plain, ragged, frames_first, durations, bfloat16, sweep };
constexpr std::array kind_names{"plain", "ragged", "frames_first", "durations", "bfloat16", "sweep"};

struct Shape {
  std::int64_t items;
  std::int64_t tokens;
  std::int64_t frames;
  Kind kind = Kind::plain;

  [[nodiscard]] bool is_text_first() const { return kind != Kind::frames_first; }
  [[nodiscard]] std::int64_t token_stride() const { return is_text_first() ? frames : 1; }
  [[nodiscard]] std::int64_t frame_stride() const { return is_text_first() ? 1 : tokens; }
  [[nodiscard]] Extents extents() const {
    return is_text_first() ? Extents{items, tokens, frames} : Extents{items, frames, tokens};
  }
};

struct Lengths {
  std::int64_t tokens;
  std::int64_t frames;
};

/// In a ragged batch, they fall evenly to half.
std::vector<Lengths> lengths_of(const Shape& shape) {
  std::vector<Lengths> lengths;
  for (std::int64_t item = 0; item < shape.items; ++item) {
    const auto shortened = [&](std::int64_t size) {
      return shape.kind == Kind::ragged ? ceil_div(size * (2 * shape.items - item), 2 * shape.items) : size;
    };
    lengths.push_back({shortened(shape.tokens), shortened(shape.frames)});
  }
  return lengths;
}

/// As the usual function does it: each item goes to the host, is searched on one core, and its result comes back.
template <class Score>
void search_on_host(const Tensor& out, const Tensor& scores, const Shape& shape) {
  const std::int64_t cells = shape.tokens * shape.frames;
  const auto token_stride = static_cast<std::size_t>(shape.token_stride());
  const auto frame_stride = static_cast<std::size_t>(shape.frame_stride());
  std::vector<Score> values(static_cast<std::size_t>(cells));
  std::int64_t item = 0;
  for (const auto& [tokens, frames] : lengths_of(shape)) {
    copy_to_host(values, scores.as_strided(cells, 1, item * cells));
    auto durations = reference_durations(static_cast<std::size_t>(tokens), static_cast<std::size_t>(frames),
                                         [&](std::size_t token, std::size_t frame) -> float {
                                           return values[token * token_stride + frame * frame_stride];
                                         });
    if (shape.kind == Kind::durations) {
      durations.resize(static_cast<std::size_t>(shape.tokens));
      copy_to_device(out.as_strided(shape.tokens, 1, item * shape.tokens), durations);
    } else {
      std::ranges::fill(values, Score{0.0F});
      for (std::size_t token = 0, frame = 0; token < durations.size(); ++token) {
        for (auto n = durations[token]; n > 0; --n) values[token * token_stride + frame++ * frame_stride] = Score{1.0F};
      }
      copy_to_device(out.as_strided(cells, 1, item * cells), values);
    }
    ++item;
  }
}

bench::Trial trial_of(const Shape& shape) {
  const bool only_durations = shape.kind == Kind::durations;
  const Buffer scores{shape.kind == Kind::bfloat16 ? DType::bfloat16 : DType::float32, shape.extents()};
  const Buffer out =
      only_durations ? Buffer{DType::int64, {shape.items, shape.tokens}} : Buffer{scores.dtype(), shape.extents()};
  const Buffer mask{DType::int32, shape.extents()};
  const Buffer status{DType::int32, shape.items};
  bench::fill_random(scores, 1);
  fill_bytes(mask, 0);
  std::int64_t start = 0;
  std::int64_t reachable = 0;
  for (const auto& [tokens, frames] : lengths_of(shape)) {
    bench::fill_random(mask.as_strided({tokens, frames}, {shape.token_stride(), shape.frame_stride()}, start), 1, 1, 2);
    start += shape.tokens * shape.frames;
    reachable += tokens * (frames - tokens + 1);
  }

  const ops::MaximumPathOptions options{
      .mask = mask,
      .layout = shape.is_text_first() ? ops::AlignmentLayout::text_first : ops::AlignmentLayout::frames_first,
      .status = status};
  const auto search = only_durations ? ops::maximum_path_durations : ops::maximum_path;
  const auto on_host = shape.kind == Kind::bfloat16 ? search_on_host<bfloat16> : search_on_host<float>;
  return {.providers = {{"kiln", [=](StreamHandle stream) { search(out, scores, options, stream); }}},
          .outputs = {out},
          .reference = [=] { on_host(out, scores, shape); },
          .reference_name = "host reference",
          .tolerance = bench::Tolerance{},
          .traffic = bench::Traffic{.read = reachable * static_cast<std::int64_t>(size_of(scores.dtype())),
                                    .written = out.size() * static_cast<std::int64_t>(size_of(out.dtype()))},
          .memory = {mask, status}};
}

std::vector<Shape> standard_shapes() {
  std::vector<Shape> shapes{{32, 16, 16}, {32, 200, 900}, {32, 200, 901}, {32, 511, 2047}};
  for (const Kind kind : {Kind::ragged, Kind::frames_first, Kind::durations, Kind::bfloat16}) {
    shapes.insert(shapes.end(), {{32, 200, 900, kind}, {16, 1024, 4096, kind}});
  }
  for (std::int64_t tokens = 128; tokens <= 2048; tokens += 128)
    shapes.push_back({16, tokens, 4 * tokens, Kind::sweep});
  return shapes;
}

/// Batches of 1 to 128, of 16 to 1024 tokens, with 1.5 to 8 frames for each.
std::vector<Shape> random_shapes(std::uint64_t seed) {
  std::mt19937_64 random{seed};
  const auto between = [&](double low, double high) { return log_uniform(random, low, high); };
  std::vector<Shape> shapes;
  for (int n = 0; n < 25; ++n) {
    // Each has its own range of tokens, so that no two are the same.
    const double tokens = between(16 * std::pow(64, n / 25.0), 16 * std::pow(64, (n + 1) / 25.0));
    shapes.push_back({std::lround(between(1, 128)), std::lround(tokens), std::lround(tokens * between(1.5, 8)),
                      static_cast<Kind>(n % static_cast<int>(Kind::sweep))});
  }
  return shapes;
}

}  // namespace

std::vector<bench::Case> maximum_path_cases(std::optional<std::uint64_t> seed) {
  std::vector<bench::Case> cases;
  for (const Shape& shape : seed ? random_shapes(*seed) : standard_shapes()) {
    const std::string kind = kind_names.at(static_cast<std::size_t>(shape.kind));
    cases.push_back({fmt::format("{}x{}x{} {}", shape.items, shape.tokens, shape.frames, kind),
                     [=] { return trial_of(shape); },
                     {{"batch", std::to_string(shape.items)},
                      {"tokens", std::to_string(shape.tokens)},
                      {"frames", std::to_string(shape.frames)},
                      {"kind", kind}}});
  }
  return cases;
}

}  // namespace kiln::suites
