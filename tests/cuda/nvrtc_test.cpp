#include "cuda/nvrtc.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <clocale>
#include <csignal>
#include <fstream>
#include <future>
#include <thread>

#include "core/file.hpp"
#include "cuda/shared_library.hpp"
#include "support/support.hpp"

namespace kiln::test {
namespace {

const std::string small_source = "__global__ void k(float* x) { *x = 1.5f; }";

Binary compile_for(const std::string& source = small_source, const Target& target = "sm_90") {
  return Program{"test.cu", source}.kernel("k")().compile(target);
}

bool is_loaded(const std::string& library) {
  std::ifstream maps{"/proc/self/maps"};
  for (std::string line; std::getline(maps, line);) {
    if (line.contains(library)) return true;
  }
  return false;
}

/// Copies NVRTC into the folder, and returns the copy.
fs::path copy_nvrtc(const fs::path& folder, bool with_builtins = true) {
  const fs::path original = fs::canonical(detail::Nvrtc::find(settings().nvrtc, "sm_90").file());
  const std::string name = original.filename().string().substr(0, std::string_view{"libnvrtc.so.13"}.size());
  if (is_child_process()) return folder / name;
  fs::create_directories(folder);
  fs::copy_file(original, folder / name);
  for (const auto& item : fs::directory_iterator{original.parent_path()}) {
    const fs::path sibling = item.path().filename();
    if (with_builtins && sibling.string().starts_with("libnvrtc-builtins.so.")) fs::copy_file(item, folder / sibling);
  }
  return folder / name;
}

void use_nvrtc(const fs::path& place) {
  Sandbox::change_settings([&](Settings& chosen) { chosen.nvrtc = place; });
}

std::atomic<int> signals_handled;

}  // namespace

TEST_CASE_FIXTURE(Sandbox, "NVRTC works from a private folder with no loader path") {
  const fs::path library = copy_nvrtc(root / "odd [name]");
  in_new_process({{"LD_LIBRARY_PATH", ""}}, [&] {
    use_nvrtc(library.parent_path());
    CHECK_FALSE(compile_for().from_cache);
    CHECK(is_loaded((library.parent_path() / "libnvrtc-builtins").string()));
  });
}

TEST_CASE_FIXTURE(Sandbox, "NVRTC is found in the active Python environment") {
  const fs::path library = copy_nvrtc(root / "env [1]/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib");
  in_new_process({{"VIRTUAL_ENV", root / "env [1]"}, {"LD_LIBRARY_PATH", ""}, {"CUDA_HOME", ""}, {"CUDA_PATH", ""}},
                 [&] { CHECK(detail::Nvrtc::find({}, "sm_90").file() == library); });
}

TEST_CASE_FIXTURE(Sandbox, "a missing or broken NVRTC is named with the places tried") {
  use_nvrtc(copy_nvrtc(root / "lib", false));
  check_throws<UnavailableError>([] { return compile_for(); },
                                 {"libnvrtc-builtins.so.1", "is not in " + (root / "lib").string()});
  use_nvrtc(root / "nothing");
  check_throws<UnavailableError>([] { return compile_for(); },
                                 {"KILN_NVRTC", "libnvrtc.so.13", root / "nothing/lib64", "pip install"});
  use_nvrtc(write("libnvrtc.so.13", "text"));
  check_throws<UnavailableError>([] { return compile_for(); },
                                 {root / "libnvrtc.so.13", "not a readable shared library"});
}

TEST_CASE_FIXTURE(Sandbox, "an unknown target is named with the compiler and what it supports") {
  check_throws<VersionError>([] { return compile_for(small_source, "sm_999"); },
                             {"sm_999", "libnvrtc.so", "NVRTC 1", "driver", "sm_80, sm_86"});
}

TEST_CASE_FIXTURE(Sandbox, "a cache hit does not load NVRTC") {
  in_new_process({}, [] {
    CHECK_FALSE(compile_for().from_cache);
    CHECK(is_loaded("libnvrtc"));
  });
  in_new_process({}, [] {
    CHECK(compile_for().from_cache);
    CHECK_FALSE(is_loaded("libnvrtc"));
  });
}

TEST_CASE_FIXTURE(Sandbox, "a moved toolkit hits and another build of the compiler misses") {
  const std::string source = "#include <cuda_fp16.h>\n" + small_source;
  const std::string name = copy_nvrtc(root / "old/lib").filename();
  write("old/include/cuda_fp16.h", "#warning from this toolkit");
  use_nvrtc(root / "old");
  CHECK(compile_for(source).log.contains("from this toolkit"));

  fs::rename(root / "old", root / "new");
  use_nvrtc(root / "new");
  CHECK(compile_for(source).from_cache);

  fs::rename(root / "new", root / "patched");
  std::string bytes = detail::read_file(root / "patched/lib" / name).value_or("");
  bytes.at(bytes.find(detail::build_identity(root / "patched/lib" / name))) ^= 1;
  write("patched/lib/" + name, bytes);
  use_nvrtc(root / "patched");
  CHECK_FALSE(compile_for(source).from_cache);
  CHECK(cache_files().size() == 2);
}

TEST_CASE_FIXTURE(Sandbox, "the host's signal handlers stay in place during and after a compile") {
  in_new_process({}, [] {
    struct sigaction handler{};
    handler.sa_sigaction = [](int, siginfo_t*, void*) { ++signals_handled; };
    handler.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (const int number : {SIGINT, SIGTERM, SIGXFSZ}) ::sigaction(number, &handler, nullptr);

    auto compiling =
        std::async(std::launch::async, [] { return compile_for("#include <cuda_fp16.h>\n" + small_source); });
    int sent = 0;
    while (compiling.wait_for(std::chrono::milliseconds{1}) != std::future_status::ready) {
      std::raise(++sent % 2 == 0 ? SIGINT : SIGTERM);
    }
    CHECK_FALSE(compiling.get().cubin.empty());
    CHECK(signals_handled == sent);
    for (const int number : {SIGINT, SIGTERM, SIGXFSZ}) {
      struct sigaction now{};
      ::sigaction(number, nullptr, &now);
      CHECK((now.sa_sigaction == handler.sa_sigaction));
      CHECK((now.sa_flags & handler.sa_flags) == handler.sa_flags);
    }
  });
}

TEST_CASE_FIXTURE(Sandbox, "a decimal-comma locale changes neither the key nor the code") {
  const Kernel kernel =
      Program{"test.cu", "template <int N> __global__ void k(float* x) { *x = 1.5f * N; }"}.kernel("k");
  in_new_process({{"LOCPATH", KILN_TEST_LOCALES}}, [&] {
    REQUIRE(std::setlocale(LC_NUMERIC, "comma") != nullptr);
    write("comma.cubin", kernel(1234567).compile("sm_90").cubin);
    CHECK(std::to_string(1.5) == "1,500000");
  });
  CHECK(kernel(1234567).compile("sm_90").from_cache);
  fs::remove_all(cache);
  CHECK(kernel(1234567).compile("sm_90").cubin == detail::read_file(root / "comma.cubin"));
}

TEST_CASE_FIXTURE(Sandbox, "a thread with a small stack can compile deep templates") {
  const auto compile_deep = [](void* compiled) -> void* {
    *static_cast<bool*>(compiled) = !compile_for(R"(
      template <int N> struct Deep { static constexpr int value = Deep<N - 1>::value + 1; };
      template <> struct Deep<0> { static constexpr int value = 0; };
      __global__ void k(int* x) { *x = Deep<190>::value; })")
                                         .cubin.empty();
    return nullptr;
  };
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, std::size_t{192} << 10);
  pthread_t thread{};
  bool compiled = false;
  REQUIRE(::pthread_create(&thread, &attributes, compile_deep, &compiled) == 0);
  ::pthread_join(thread, nullptr);
  ::pthread_attr_destroy(&attributes);
  CHECK(compiled);
}

TEST_CASE_FIXTURE(Sandbox, "the child of a fork can compile") {
  compile_for();
  CHECK(succeeds_after_fork([] { return !compile_for(small_source, "sm_80").cubin.empty(); }));
}

TEST_CASE_FIXTURE(Sandbox, "the child of a fork can compile even if another thread was compiling") {
  const Variant variant = Program{"test.cu", small_source}.kernel("k")();
  const std::jthread busy{[&](const std::stop_token& stop) {
    for (int n = 0; !stop.stop_requested(); ++n)
      n % 100 == 0 ? compile_for(small_source + "//" + std::to_string(n)) : variant.compile("sm_90");
  }};
  for (int round = 0; round < 20; ++round)
    CHECK(succeeds_after_fork([&] { return !variant.compile("sm_90").cubin.empty(); }));
}

TEST_CASE_FIXTURE(Sandbox, "the process can exit while a global thread is compiling") {
  in_new_process({}, [] {
    static std::atomic<int> compiles{0};
    static const std::jthread pool{[] {
      try {
        for (;; ++compiles) compile_for(small_source + "//" + std::to_string(compiles));
      } catch (const UnavailableError&) {
        return;
      }
    }};
    while (compiles < 2) std::this_thread::sleep_for(std::chrono::milliseconds{7});
  });
}

TEST_CASE_FIXTURE(Sandbox, "headers that NVRTC's wheels lack come from a toolkit") {
  in_new_process({}, [&] {
    const fs::path nvrtc = write("nvidia/cu13/lib/libnvrtc.so.13", "");
    for (const char* file :
         {"nvidia/cu13/include/cuda_fp16.h", "toolkit/include/cuda_fp16.h", "toolkit/include/cccl/cub/cub.cuh"}) {
      write(file, "");
    }
    ::setenv("CUDA_HOME", (root / "toolkit").c_str(), 1);
    const fs::path own = fs::canonical(root / "nvidia/cu13/include");
    CHECK(detail::find_toolkit_headers(nvrtc) ==
          detail::ToolkitHeaders{own, root / "toolkit/include/cccl", root / "toolkit/include"});
    write(own / "cccl/cub/cub.cuh", "");
    write(own / "crt/mma.h", "");
    CHECK(detail::find_toolkit_headers(nvrtc) == detail::ToolkitHeaders{own, own / "cccl", {}});
  });
}

}  // namespace kiln::test
