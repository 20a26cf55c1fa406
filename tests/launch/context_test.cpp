#include "cache/entry.hpp"
#include "cache/layout.hpp"
#include "support/recorder.hpp"
#include "support/sample.hpp"

namespace kiln::test {

TEST_CASE_FIXTURE(Recorder, "a thread with no context launches on GPU 0") {
  empty_kernel().launch({});
  CHECK(context->device == 0);
  CHECK(fake::current_context() == context);
}

TEST_CASE_FIXTURE(Recorder, "a kernel follows the current context and is compiled once") {
  const Kernel kernel = empty_kernel();
  const int loaded = fake::libraries_loaded;
  CUcontext a = fake::create_context(0);
  for (CUcontext current : {a, fake::create_context(0), a}) {
    fake::set_context(current);
    kernel.launch({});
    CHECK(context == current);
  }
  CHECK(fake::libraries_loaded == loaded + 1);
}

TEST_CASE_FIXTURE(Recorder, "work goes to the GPU of its stream or tensors and the caller's context is put back") {
  const Kernel kernel = Program{"k.cu", "__global__ void k(float*, float*) {}"}.kernel("k");
  const Buffer on_0{DType::float32, 1, 0};
  const Buffer on_1{DType::float32, 1, 1};
  const Stream stream_1{1};
  CUcontext callers = fake::current_context();
  kernel.launch({}, on_1, on_1);
  CHECK(context->device == 1);
  kernel.launch({}, on_0, on_1.data());
  CHECK(context->device == 0);
  kernel.launch({.stream = stream_1}, nullptr, nullptr);
  CHECK(context->device == 1);
  CHECK(cache_files().size() == 2);

  check_throws<ArgumentError>([&] { kernel.launch({}, on_0, on_1); }, {"argument 2 of k is on GPU 1", "GPU 0"});
  check_throws<ArgumentError>([&] { kernel.launch({.stream = stream_1}, on_0, on_0); }, {"the stream is on GPU 1"});
  check_throws<ArgumentError>([&] { kernel.launch({}, on_1, 1.5); }, {"argument 2"});
  check_throws<ArgumentError>([] { return Stream{2}; }, {"no GPU 2", "sees 2"});
  {
    const DeviceScope scope{1};
    CHECK(current_device() == 1);
    CHECK(device_info().target == "sm_75");
  }
  CHECK(fake::current_context() == callers);
}

TEST_CASE_FIXTURE(Recorder, "a kernel is loaded again after its GPU is reset") {
  const Kernel kernel = empty_kernel();
  kernel.launch({});
  fake::current_context()->id = 0;
  kernel.launch({});
  CHECK(launches == 2);
}

TEST_CASE_FIXTURE(Recorder, "buffers copy and share and free their memory") {
  const int before = fake::live_allocations;
  {
    const Buffer buffer{std::vector{1, 2, 3, 4}, {2, 2}};
    const std::vector<Buffer> copies{buffer};
    CHECK(fake::live_allocations == before + 1);
    CHECK(to_vector<int>(copies[0]) == std::vector{1, 2, 3, 4});
    CHECK(to_vector<bool>(Buffer{std::array{true, false}}) == std::vector{true, false});
    CHECK(to_vector<float>(Buffer{DType::float32, 0}).empty());
    check_throws<ArgumentError>([&] { return to_vector<float>(buffer); }, {"int32[2, 2]", "float32"});
    check_throws<ArgumentError>([&] { copy_to_device(buffer, std::vector{1}); }, {"16 bytes", "have 4"});
    check_throws<ArgumentError>([&] { return to_vector<int>(buffer.as_strided(2, 2)); }, {"not contiguous"});
    check_throws<CudaError>([] { return Buffer{DType::int8, 1LL << 40}; }, {"allocate int8[1099511627776]"});
  }
  CHECK(fake::live_allocations == before);
}

TEST_CASE_FIXTURE(Recorder, "a shipped entry that is too new for the driver hides no other") {
  in_new_process({{"FAKE_CUDA_VERSION", "12040"}}, [&] {
    detail::Entry entry = detail::read_entry(empty_kernel()().compile("sm_90").cache_file).value();
    for (const int major : {12, 13}) {
      entry.binary.nvrtc_version.major = major;
      write(fs::path{std::to_string(major)} / entry_path(entry.key), serialize(entry));
    }
    use_only_shipped(root / "13");
    check_throws<VersionError>([] { empty_kernel().launch({}); }, {"CUDA 12.4", root / "13"});
    change_settings([&](Settings& chosen) { chosen.cache_path.push_back(root / "12"); });
    empty_kernel().launch({});
    CHECK(launches == 1);
  });
}

TEST_CASE_FIXTURE(Recorder, "a missing GPU and an old driver each say what to do") {
  in_new_process({{"FAKE_CUDA_INIT_RESULT", "100"}}, [] {
    CHECK(device_count() == 0);
    check_throws<UnavailableError>([] { empty_kernel().launch({}); }, {"no usable GPU", "CUDA_VISIBLE_DEVICES"});
    CHECK_FALSE(empty_kernel()().compile("sm_90").cubin.empty());
  });
  in_new_process({{"FAKE_CUDA_VERSION", "11080"}},
                 [] { check_throws<VersionError>([] { empty_kernel().launch({}); }, {"CUDA 11.8", "driver 525"}); });
  in_new_process({{"FAKE_CUDA_VERSION", "12040"}}, [] {
    // Only an NVRTC of a later major release is too new.
    if (empty_kernel()().compile("sm_90").nvrtc_version.major == 12) return empty_kernel().launch({});
    check_throws<VersionError>([] { empty_kernel().launch({}); },
                               {"CUDA 12.4", "NVRTC 13.", "libnvrtc.so", "nvrtc-cu12"});
  });
}

TEST_CASE("each GPU's description is kept, but not for a forked child") {
  const DeviceInfo& first = device_info(0);
  CHECK(device_info(1).target == "sm_75");
  CHECK(first.target == "sm_90");
  check_throws<ArgumentError>([] { return device_info(2); }, {"no GPU 2"});
  CHECK(&device_info(0) == &first);
  CHECK(succeeds_after_fork([] {
    try {
      std::ignore = device_info(0);
    } catch (const UnavailableError&) {
      return true;
    }
    return false;
  }));
}

}  // namespace kiln::test
