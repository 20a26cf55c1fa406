// Items with bad lengths, and the two ways in which the caller hears of them.

#include <cuda_runtime_api.h>

#include "support/alignment.hpp"
#include "support/gpu.hpp"

namespace kiln::test {
namespace {

using Options = ops::MaximumPathOptions;

struct Posed {
  explicit Posed(const Problem& problem)
      : value{problem.scores, {problem.items, problem.tokens, problem.frames}},
        mask{problem.mask(), value.shape()},
        text_lengths{problem.text_lengths},
        frame_lengths{problem.frame_lengths},
        path{DType::float32, value.shape(), value.strides()},
        status{DType::int32, problem.items, 3} {}

  [[nodiscard]] Options by_lengths() const { return {{}, text_lengths, frame_lengths}; }

  void check_raises(const Options& options, const std::vector<std::string>& parts) const {
    check_throws<ArgumentError>([&] { ops::maximum_path(path.tensor(), value, options); }, parts);
  }

  Buffer value;
  Buffer mask;
  Buffer text_lengths;
  Buffer frame_lengths;
  Guarded path;
  Guarded status;
};

}  // namespace

TEST_CASE_FIXTURE(GpuSandbox, "an item with more tokens than frames is named") {
  Problem problem{3, 6, 8};
  problem.text_lengths[1] = 5;
  problem.frame_lengths[1] = 3;
  const Posed posed{problem};
  posed.check_raises({posed.mask}, {"item 1 has 5 tokens and 3 frames"});
  CHECK(posed.path.holds(problem.path()));
  posed.check_raises(posed.by_lengths(), {"item 1 has 5 tokens and 3 frames"});
  const Posed good{{3, 6, 8}};
  CHECK_NOTHROW(ops::maximum_path(good.path.tensor(), good.value, {good.mask}));
}

TEST_CASE_FIXTURE(GpuSandbox, "the other layout is suggested where it fits every item") {
  const Posed by_frames{{2, 8, 6}};
  by_frames.check_raises({by_frames.mask}, {"item 0", "use the layout frames_first"});
  by_frames.check_raises({{}, by_frames.frame_lengths, by_frames.text_lengths}, {"use the layout frames_first"});
  const Posed by_text{{2, 6, 8}};
  by_text.check_raises({.mask = by_text.mask, .layout = ops::AlignmentLayout::frames_first}, {"layout text_first"});

  Problem mixed{2, 6, 8};
  mixed.frame_lengths[1] = 3;
  const Posed posed{mixed};
  CHECK_THROWS_WITH(ops::maximum_path(posed.path.tensor(), posed.value, {posed.mask}),
                    "maximum_path: item 1 has 6 tokens and 3 frames, but each token needs a frame of its own");
}

TEST_CASE_FIXTURE(GpuSandbox, "a status flags bad lengths, and their items get zeros") {
  Problem problem{8, 140, 300};
  problem.text_lengths = {140, 100, -1, 141, 5, 0, 7, 130};
  problem.frame_lengths = {300, 99, 300, 300, 301, 9, 0, 131};
  const Posed posed{problem};
  Options options = posed.by_lengths();
  options.status = posed.status.tensor();
  ops::maximum_path(posed.path.tensor(), posed.value, options);
  CHECK(posed.status.holds(std::vector{0, 1, 2, 2, 2, 0, 0, 0}));
  CHECK(posed.path.holds(problem.path()));

  const Buffer huge{std::vector<std::int64_t>(8, (1LL << 32) + 5)};
  posed.check_raises({{}, huge, posed.frame_lengths}, {"item 0 has 4294967301 tokens", "0 to 140 tokens"});
}

TEST_CASE_FIXTURE(GpuSandbox, "only the edges of a mask count, and a hole in one is found") {
  Problem problem{5, 600, 1100, 1};
  problem.text_lengths[4] = 300;
  const Posed posed{problem};
  std::vector<float> mask = problem.mask();
  const auto cell = [&](std::size_t item, std::size_t token, std::size_t frame) -> float& {
    return mask[(item * 600 + token) * 1100 + frame];
  };
  cell(1, 0, 1098) = 0;
  cell(2, 513, 0) = 0;
  cell(3, 0, 0) = 0;
  // None of these is a hole, nor changes a length.
  cell(0, 1, 1) = 0;
  cell(4, 7, 0) = -0.5F;
  cell(4, 400, 0) = -0.0F;
  copy_to_device(posed.mask, mask);
  posed.check_raises({posed.mask}, {"item 1", "a non-zero after a zero"});
  ops::maximum_path(posed.path.tensor(), posed.value, {.mask = posed.mask, .status = posed.status.tensor()});
  CHECK(posed.status.holds(std::vector{0, 3, 3, 3, 0}));
  problem.text_lengths = {600, 0, 0, 0, 300};
  CHECK(posed.path.holds(problem.path()));
}

TEST_CASE_FIXTURE(GpuSandbox, "with a status, a first maximum_path can be captured and replayed on new lengths") {
  in_new_process({}, [] {
    Problem problem{3, 300, 500};
    const Posed posed{problem};
    Options options = posed.by_lengths();
    options.status = posed.status.tensor();
    const Stream stream;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
    ops::maximum_path(posed.path.tensor(), posed.value, options, stream);
    REQUIRE(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
    REQUIRE(cudaGraphInstantiate(&executable, graph, 0) == cudaSuccess);
    for (const int frames : {500, 299, 321}) {
      problem.frame_lengths[1] = frames;
      copy_to_device(posed.frame_lengths, problem.frame_lengths);
      REQUIRE(cudaGraphLaunch(executable, stream) == cudaSuccess);
      synchronize(stream);
      CHECK(posed.path.holds(problem.path()));
      CHECK(posed.status.holds(std::vector{0, frames < 300 ? 1 : 0, 0}));
    }
  });
}

TEST_CASE_FIXTURE(GpuSandbox, "threads each hear of their own bad items") {
  run_in_threads(4, [](int thread) {
    Problem problem{40, 260, 300};
    const bool is_bad = thread % 2 == 1;
    if (is_bad) problem.frame_lengths[static_cast<std::size_t>(thread)] = 1;
    const Posed posed{problem};
    const Stream stream;
    synchronize();
    const auto search = [&] { ops::maximum_path(posed.path.tensor(), posed.value, {posed.mask}, stream); };
    for (int n = 0; n < repeats(50); ++n) {
      is_bad ? check_throws<ArgumentError>(search, {"item " + std::to_string(thread)}) : search();
    }
    CHECK(posed.path.holds(problem.path()));
  });
}

TEST_CASE_FIXTURE(GpuSandbox, "maximum_path works again after a reset") {
  in_new_process({}, [] {
    for (int round = 0; round < 3; ++round) {
      const Problem problem{2, 130, 200};
      const Posed posed{problem};
      ops::maximum_path(posed.path.tensor(), posed.value, {posed.mask});
      CHECK(posed.path.holds(problem.path()));
      REQUIRE(cudaDeviceReset() == cudaSuccess);
    }
  });
}

}  // namespace kiln::test
