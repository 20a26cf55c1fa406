// Kiln inside a program that has CUDA state of its own.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "cuda/shared_library.hpp"
#include "support/gpu.hpp"

namespace kiln::test {
namespace {

Kernel adder() { return Program{"add.cu", "__global__ void add(int* x, int n) { *x += n; }"}.kernel("add"); }

bool adds_up(const Kernel& add) {
  const Buffer x{std::vector{1}};
  add.launch({}, x, 2);
  return to_vector<int>(x)[0] == 3;
}

struct Contexts {
  detail::SharedLibrary library{"libcuda.so.1"};
  CUresult (*create)(CUcontext*, unsigned, CUdevice) = library.require<decltype(create)>("cuCtxCreate_v2");
  KILN_IMPORT(destroy, cuCtxDestroy_v2);
  KILN_IMPORT(set, cuCtxSetCurrent);
};

}  // namespace

TEST_CASE_FIXTURE(GpuSandbox, "Kiln uses the CUDA runtime's memory and streams") {
  in_new_process({}, [] {
    int* x = nullptr;
    cudaStream_t stream = nullptr;
    REQUIRE(cudaMalloc(reinterpret_cast<void**>(&x), sizeof(int)) == cudaSuccess);
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    const Kernel add = adder();
    for (cudaStream_t on : {stream, cudaStreamPerThread, cudaStreamLegacy}) {
      int value = 0;
      cudaMemsetAsync(x, 0, sizeof(int), on);
      add.launch({.stream = on}, x, 5);
      cudaMemcpyAsync(&value, x, sizeof value, cudaMemcpyDeviceToHost, on);
      REQUIRE(cudaStreamSynchronize(on) == cudaSuccess);
      CHECK(value == 5);
    }
    run_in_threads(1, [&](int) { add.launch({.stream = stream}, x, 1); });
    CHECK(to_vector<int>(Tensor{x, 1}, stream)[0] == 6);
  });
}

TEST_CASE_FIXTURE(GpuSandbox, "a first launch can be captured in a graph that outlives its program") {
  const Stream stream;
  const Buffer x{std::vector{0}};
  const Buffer out{DType::float32, {1, 4}};
  auto unrelated = std::make_unique<Kernel>(Program{"k.cu", "__global__ void k() {}"}.kernel("k"));
  unrelated->launch({});

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
  adder().launch({.shared_bytes = 65536, .stream = stream}, x, 7);
  ops::timestep_embedding(out, x, {}, stream);
  // A sanitizer waits for the GPU when code is unloaded, which no capture survives.
  if (!detail::sanitizer_is_attached()) unrelated.reset();
  REQUIRE(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
  CHECK(to_vector<int>(x)[0] == 0);

  REQUIRE(cudaGraphInstantiate(&executable, graph, 0) == cudaSuccess);
  for (int replay = 0; replay < 3; ++replay) REQUIRE(cudaGraphLaunch(executable, stream) == cudaSuccess);
  CHECK(to_vector<int>(x, stream)[0] == 21);
  CHECK(to_vector<float>(out, stream)[0] == doctest::Approx(0.8366556).epsilon(1e-5));
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

TEST_CASE_FIXTURE(GpuSandbox, "one kernel runs in contexts A and B and A") {
  const Contexts contexts;
  CUcontext a = nullptr;
  CUcontext b = nullptr;
  REQUIRE(contexts.create(&a, 0, 0) == CUDA_SUCCESS);
  const Stream stream_of_a;
  const Buffer x_of_a{std::vector{0}};
  REQUIRE(contexts.create(&b, 0, 0) == CUDA_SUCCESS);
  const Kernel add = adder();
  for (CUcontext current : {a, b, a}) {
    contexts.set(current);
    CHECK(adds_up(add));
    add.launch({.stream = stream_of_a}, x_of_a, 1);
    fs::remove_all(cache);
  }
  CHECK(to_vector<int>(x_of_a, stream_of_a)[0] == 3);
  CHECK(adds_up(add));
  CHECK_FALSE(fs::exists(cache));
  contexts.destroy(b);
  contexts.destroy(a);
  contexts.set(nullptr);
  CHECK(adds_up(add));
}

TEST_CASE_FIXTURE(GpuSandbox, "a kernel runs on every GPU") {
  const Kernel add = adder();
  for (int device = 0; device < device_count(); ++device) {
    const Buffer x{std::vector{1}, 1, device};
    add.launch({}, x, device);
    CHECK(to_vector<int>(x)[0] == 1 + device);
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "globals outlive a reset and the process exits cleanly") {
  for (const bool reset_last : {false, true}) {
    in_new_process({}, [&] {
      static const Kernel add = adder();
      static const Buffer buffer{DType::int32, 1};
      static const Stream stream;
      CHECK(adds_up(add));
      REQUIRE(cudaDeviceReset() == cudaSuccess);
      CHECK(adds_up(add));
      if (reset_last) REQUIRE(cudaDeviceReset() == cudaSuccess);
    });
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "on a real driver a fork works before the first launch and is an error after it") {
  in_new_process({}, [] {
    const Kernel add = adder();
    add().compile("sm_80");
    CHECK(succeeds_after_fork([&] { return adds_up(add); }));
    CHECK(adds_up(add));
    CHECK(succeeds_after_fork([&] {
      try {
        return !adds_up(add);
      } catch (const UnavailableError&) {
        return true;
      }
    }));
  });
}

}  // namespace kiln::test
