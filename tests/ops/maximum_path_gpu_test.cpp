#include <bit>
#include <limits>
#include <numeric>

#include <kiln/bench/data.hpp>

#include "support/alignment.hpp"
#include "support/gpu.hpp"

namespace kiln::test {
namespace {

using ops::AlignmentLayout;
using Options = ops::MaximumPathOptions;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr std::array odd_values{infinity, -infinity, std::bit_cast<float>(0x7fc00000), std::bit_cast<float>(~0U),
                                3e38F};

/// Ways for [items, tokens, frames] to lie in memory.
enum class Order : std::uint8_t { by_rows, by_columns, padded, stepped, reversed, items_last, count };

Guarded guarded(DType dtype, const Problem& problem, Order order, std::int64_t offset = 0) {
  const std::int64_t b = problem.items;
  const std::int64_t t = problem.tokens;
  const std::int64_t s = problem.frames;
  const std::array<Extents, static_cast<int>(Order::count)> strides{{{t * s, s, 1},
                                                                     {t * s, 1, t},
                                                                     {t * (s + 3) + 1, s + 3, 1},
                                                                     {2 * t * s, 2, 2 * t},
                                                                     {-t * s, -s, -1},
                                                                     {1, b * s, b}}};
  return {dtype, {b, t, s}, strides.at(static_cast<std::size_t>(order)), offset};
}

struct Form {
  AlignmentLayout layout = AlignmentLayout::text_first;
  DType score_dtype = DType::float32;
  DType path_dtype = DType::float32;
  DType mask_dtype = DType::int32;
  /// Given in place of the mask.
  std::optional<DType> length_dtype{};
  Order score_order = Order::by_rows;
  Order path_order = Order::by_rows;
  Order mask_order = Order::by_rows;
  std::int64_t offset = 0;
};

constexpr Form frames_first{.layout = AlignmentLayout::frames_first,
                            .score_order = Order::by_columns,
                            .path_order = Order::by_columns,
                            .mask_order = Order::by_columns};

/// Runs both forms of the op. The scores must be exact in their dtype.
void check_against_reference(const Problem& problem, const Form& form = {}) {
  INFO(problem.items, "x", problem.tokens, "x", problem.frames);
  const auto as_passed = [&](const Tensor& tensor) {
    if (form.layout == AlignmentLayout::text_first) return tensor;
    const Extents& strides = tensor.strides();
    return tensor.as_strided({problem.items, problem.frames, problem.tokens}, {strides[0], strides[2], strides[1]});
  };
  const Guarded scores = guarded(form.score_dtype, problem, form.score_order, form.offset);
  const Guarded mask = guarded(form.mask_dtype, problem, form.mask_order);
  const Guarded text_lengths{form.length_dtype.value_or(DType::int32), problem.items, 1};
  const Guarded frame_lengths{form.length_dtype.value_or(DType::int32), problem.items, -2};
  Options options{.layout = form.layout};
  if (form.length_dtype) {
    options.text_lengths = text_lengths.fill(problem.text_lengths);
    options.frame_lengths = frame_lengths.fill(problem.frame_lengths);
  } else {
    options.mask = as_passed(mask.fill(problem.mask()));
  }
  const Tensor value = as_passed(scores.fill(problem.scores));

  const Guarded path = guarded(form.path_dtype, problem, form.path_order, form.offset);
  ops::maximum_path(as_passed(path.tensor()), value, options);
  CHECK(path.holds(problem.path()));

  // Scratch may hold anything, and start anywhere.
  const Buffer scratch{DType::uint8, ops::maximum_path_scratch_bytes(value, form.layout) + form.offset};
  fill_bytes(scratch, form.offset % 2 == 0 ? 0xff : 0);
  options.scratch = scratch.as_strided(scratch.size() - form.offset, 1, form.offset);
  const std::int64_t step = form.path_order == Order::stepped ? 2 : 1;
  const Guarded durations{form.offset % 2 == 0 ? DType::int64 : DType::int32,
                          {problem.items, problem.tokens},
                          {step * problem.tokens, step},
                          form.offset};
  ops::maximum_path_durations(durations.tensor(), value, options);
  CHECK(durations.holds(problem.durations()));
  CHECK(scores.holds(problem.scores));
}

/// Ragged batches with anything in the padding, in every form.
void check_random_problems(unsigned seed, int count) {
  std::mt19937 random{seed};
  const auto pick = [&](int low, int high) { return std::uniform_int_distribution{low, high}(random); };
  const auto one_of = [&](const auto& list) { return list[random() % list.size()]; };
  const auto any_order = [&] { return static_cast<Order>(pick(0, static_cast<int>(Order::count) - 1)); };
  for (int n = 0; n < count; ++n) {
    const int tokens = pick(1, one_of(std::array{8, 140, 420}));
    Problem problem{pick(1, 5), tokens, tokens + pick(0, one_of(std::array{2, 70, 700})), one_of(std::array{1, 128})};
    for (std::size_t item = 1; item < problem.text_lengths.size(); ++item) {
      problem.text_lengths[item] = pick(0, problem.tokens);
      problem.frame_lengths[item] = pick(problem.text_lengths[item], problem.frames);
    }
    problem.for_each_cell([&](std::size_t index, bool is_inside) {
      if (!is_inside) problem.scores[index] = one_of(odd_values);
    });
    Form form{static_cast<AlignmentLayout>(pick(0, 1)),
              one_of(std::array{DType::float32, DType::float16, DType::bfloat16}),
              one_of(all_dtypes),
              one_of(all_dtypes),
              {},
              any_order(),
              any_order(),
              any_order(),
              pick(0, 3)};
    if (pick(0, 2) == 0) {
      form.length_dtype =
          problem.frames < 256
              ? DType::uint8
              : one_of(std::array{DType::int16, DType::uint16, DType::int32, DType::uint32, DType::int64});
    }
    CAPTURE(n);
    check_against_reference(problem, form);
  }
}

}  // namespace

TEST_CASE_FIXTURE(GpuSandbox, "maximum_path equals the reference at the usual sizes") {
  for (const Problem& problem :
       {Problem{32, 16, 16}, Problem{32, 128, 512}, Problem{32, 256, 1024}, Problem{2, 1068, 2000}}) {
    check_against_reference(problem);
    check_against_reference(problem, frames_first);
  }
  check_against_reference({32, 511, 2048});
}

TEST_CASE_FIXTURE(GpuSandbox, "maximum_path equals the reference for every tiny size, with ties") {
  for (const int steps : {0, 1}) {
    Problem problem{11 * 11, 11, 11, steps};
    for (int item = 0; item < problem.items; ++item) {
      problem.text_lengths[static_cast<std::size_t>(item)] = 1 + std::min(item / 11, item % 11);
      problem.frame_lengths[static_cast<std::size_t>(item)] = 1 + std::max(item / 11, item % 11);
    }
    check_against_reference(problem);
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "maximum_path takes any dtypes, strides and padding") { check_random_problems(1, 120); }

TEST_CASE_FIXTURE(GpuSandbox, "maximum_path is right on its portable path") {
  in_new_process({{"KILN_PORTABLE", "1"}}, [] {
    // Only Hopper's path keeps zeros in shared memory.
    REQUIRE(ops::maximum_path_op().variants({}).front().resources().static_shared_bytes < 4096);
    check_random_problems(2, 30);
  });
}

TEST_CASE_FIXTURE(GpuSandbox, "maximum_path follows the steepest and the flattest paths") {
  // The best path keeps to one token, but for a run of frames that each take a new one.
  for (const int run_start : {0, 255, 700}) {
    Problem problem{1, 900, 1600, 0};
    for (int frame = 0; frame < problem.frames; ++frame) {
      const auto token = static_cast<std::size_t>(std::clamp(frame - run_start, 0, problem.tokens - 1));
      problem.scores[token * 1600 + static_cast<std::size_t>(frame)] = 1;
    }
    check_against_reference(problem);
  }
  check_against_reference({2, 1031, 1031});
  check_against_reference({2, 1, 70'001}, frames_first);
}

TEST_CASE_FIXTURE(GpuSandbox, "maximum_path takes more blocks than the GPU holds at once") {
  check_against_reference({70'000, 3, 7});
  check_against_reference({300, 260, 270}, {.length_dtype = DType::int32});
}

TEST_CASE_FIXTURE(GpuSandbox, "scores that are not finite still give a path") {
  std::mt19937 random{3};
  for (const unsigned one_in : {1U, 10U, 5000U}) {
    Problem problem{static_cast<int>(odd_values.size()) + 1, 150, 333};
    problem.for_each_cell([&](std::size_t index, bool /*is_inside*/) {
      const std::size_t item = index / (std::size_t{150} * 333);
      if (random() % one_in == 0) problem.scores[index] = odd_values.at(item > 0 ? item - 1 : random() % 5);
    });
    const Durations durations = problem.durations();
    REQUIRE(std::ranges::min(durations) > 0);
    REQUIRE(std::reduce(durations.begin(), durations.end()) == problem.items * problem.frames);
    check_against_reference(problem);
  }
}

TEST_CASE_FIXTURE(HugeSandbox, "maximum_path takes 16384 tokens and offsets past 2^31") {
  // A score depends on token + frame alone, which spares the host the whole matrix.
  constexpr int items = 9;
  constexpr int tokens = 16384;
  constexpr int frames = 16500;
  const std::vector<float> diagonals = Problem{1, 1, tokens + frames, 128}.scores;
  const Durations expected = suites::reference_durations(
      tokens, frames, [&](std::size_t token, std::size_t frame) { return diagonals[token + frame]; });
  const Buffer halves{std::vector<bfloat16>(diagonals.begin(), diagonals.end())};
  const Buffer value = bench::contiguous_copy(halves.as_strided({items, tokens, frames}, {0, 1, 1}));
  REQUIRE(value.size() > (1LL << 31) + std::int64_t{tokens} * frames);

  const Buffer path{DType::bool_, value.shape()};
  const Buffer durations{DType::int64, {items, tokens}};
  const Buffer lengths{std::vector{tokens, frames}};
  const Options options{{}, lengths.as_strided(items, 0), lengths.as_strided(items, 0, 1)};
  fill_bytes(path, 1);
  ops::maximum_path(path, value, options);
  ops::maximum_path_durations(durations, value, options);
  CHECK(to_vector<std::int64_t>(durations.as_strided(tokens, 1, durations.size() - tokens)) == expected);
  const auto last_row = to_vector<bool>(path.as_strided(frames, 1, path.size() - frames));
  CHECK(last_row.end() - std::ranges::find(last_row, true) == expected.back());
  const Tensor first_item = path.as_strided(path.shape(), {0, frames, 1});
  CHECK(bench::mismatch(path, first_item).empty());
}

TEST_CASE_FIXTURE(GpuSandbox, "maximum_path takes empty tensors") {
  for (const Problem& problem : {Problem{0, 3, 5}, Problem{2, 0, 5}, Problem{2, 3, 0}, Problem{2, 200, 0}}) {
    const Buffer value{DType::float32, {problem.items, problem.tokens, problem.frames}};
    const Guarded durations{DType::int32, {problem.items, problem.tokens}, {problem.tokens, 1}};
    const Guarded status{DType::int32, problem.items, 1};
    ops::maximum_path(Buffer{DType::float32, value.shape()}, value, {value});
    ops::maximum_path_durations(durations.tensor(), value, {.mask = value, .status = status.tensor()});
    CHECK(durations.holds(problem.durations()));
    CHECK(status.holds(std::vector<int>(problem.text_lengths.size())));
  }
}

}  // namespace kiln::test
