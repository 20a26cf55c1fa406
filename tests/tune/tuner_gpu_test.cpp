#include <cuda_runtime_api.h>

#include <kiln/tuner.hpp>

#include "support/gpu.hpp"

namespace kiln::test {
namespace {

/// A candidate spins for so many microseconds, and one of them stores nothing.
Tuner slow_doubler() {
  const Program program{"twice.cu", R"(
    __device__ int launches;
    template <int Microseconds>
    __global__ void twice(float* x, int step, int* count) {
      for (const long long start = clock64(); clock64() - start < Microseconds * 1500;) {}
      if (Microseconds > 1) x[threadIdx.x * step] *= 2;
      if (threadIdx.x == 0) *count = ++launches;
    }
  )"};
  std::vector<Candidate> candidates;
  for (const int microseconds : {40, 1, 8, 6, 20}) candidates.push_back({.arguments = {microseconds}, .block = 2});
  return {program.kernel("twice"), candidates};
}

}  // namespace

TEST_CASE_FIXTURE(GpuSandbox, "tuning in place picks the fastest right candidate, and leaves one launch's effect") {
  const Buffer memory{std::vector{1.0F, 2.0F, 3.0F, 4.0F}};
  const Buffer count{std::vector{0}};
  const Stream stream;
  for (const int step : {1, 2}) {
    const std::vector<float> before = to_vector<float>(memory);
    std::vector<float> expected = before;
    for (const int index : {0, step}) expected[static_cast<std::size_t>(index)] *= 2;
    const Tuner tuner = slow_doubler();
    const auto check = [&] { return to_vector<float>(memory) == expected ? "" : "not doubled"; };
    tuner.launch({.key = step, .stream = stream, .check = check}, memory.as_strided(2, step), step, count);
    CHECK(to_vector<float>(memory, stream) == expected);
    CHECK(to_vector<int>(count)[0] == 1);
    const Choice choice = tuner.choices().at(0);
    CHECK(choice.attempts[1].problem.contains("not doubled"));
    // A sanitizer's times are not taken.
    if (warnings.empty()) CHECK_MESSAGE(to_string(choice.candidate) == "<6> block 2", to_string(choice));
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "candidates are tuned with the values that the program's variables have") {
  const Kernel kernel =
      Program{"k.cu", "__constant__ int factor; __global__ void k(int* x) { if (threadIdx.x == 0) *x *= factor; }"}
          .kernel("k");
  copy_to_device(kernel().variable("factor", DType::int32), std::vector{7});
  const Buffer x{std::vector{3}};
  Tuner{kernel, {{.block = 32}, {.block = 64}}}.launch(
      {.check = [&] { return to_vector<int>(x)[0] == 21 ? "" : "wrong"; }}, x);
  CHECK(to_vector<int>(x)[0] == 21);
}

TEST_CASE_FIXTURE(GpuSandbox, "a graph captures a tuner's default, and its winner once there is one") {
  const Tuner tuner = slow_doubler();
  const Buffer x{std::vector{1.0F, 1.0F}};
  const Buffer count{std::vector{0}};
  const Stream stream;
  const auto launch = [&] { tuner.launch({.stream = stream}, x, 1, count); };
  const auto replay = [&] {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
    launch();
    REQUIRE(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
    REQUIRE(cudaGraphInstantiate(&executable, graph) == cudaSuccess);
    CHECK(cudaGraphLaunch(executable, stream) == cudaSuccess);
    synchronize(stream);
    cudaGraphExecDestroy(executable);
    cudaGraphDestroy(graph);
  };
  replay();
  CHECK(to_vector<float>(x)[0] == 2);
  CHECK(tuner.choices().empty());
  launch();
  const int launches = to_vector<int>(count, stream)[0];
  replay();
  CHECK(to_vector<int>(count)[0] == launches + 1);
}

TEST_CASE_FIXTURE(TimedSandbox, "work that is being timed can tune") {
  const Buffer x{std::vector{1.0F, 1.0F}};
  const Buffer count{std::vector{0}};
  for (const bench::Mode mode : {bench::Mode::gpu, bench::Mode::events, bench::Mode::graph}) {
    const Tuner tuner = slow_doubler();
    const auto work = [&](StreamHandle stream) {
      tuner.launch({.key = static_cast<int>(mode), .stream = stream}, x, 1, count);
    };
    CHECK(bench::measure(work, {.mode = mode}).samples > 0);
    CHECK(tuner.choices().at(0).origin == Choice::Origin::tuned);
  }
}

}  // namespace kiln::test
