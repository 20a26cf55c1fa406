#include <limits>

#include "core/file.hpp"
#include "support/support.hpp"

namespace kiln::test {
namespace {

Binary compile_k(const std::string& source, const ProgramOptions& options = {}) {
  return Program{"test.cu", source, options}.kernel("k")().compile("sm_90");
}

}  // namespace

TEST_CASE_FIXTURE(Sandbox, "dtypes and integers and flags become template arguments") {
  const Kernel kernel = Program{"test.cu", R"(
    namespace ns {
    template <class T, long long Low, unsigned long long High, bool Flag>
    __global__ void k(T*) { static_assert(sizeof(T) == 2 && Low == -(1LL << 62) * 2 && High + 1 == 0 && Flag); }
    })"}
                            .kernel("ns::k");
  const Variant variant = kernel(DType::bfloat16, std::numeric_limits<std::int64_t>::min(),
                                 std::numeric_limits<std::uint64_t>::max(), true);
  const Binary binary = variant.compile("sm_80");
  CHECK(binary.cubin.starts_with("\177ELF"));
  CHECK(binary.log.empty());
  CHECK(binary.kernels.at(0).expression.starts_with("ns::k<kiln::bfloat16, "));
}

TEST_CASE_FIXTURE(Sandbox, "a compile error names the file and line and variant and options") {
  const Program program{"broken.cu",
                        "#include <ok.h>\ntemplate <int N>\n__global__ void k() { oops(N); }",
                        {.headers = {{"ok.h", "\n\n"}}, .options = {"-DFAST=1"}}};
  check_throws<CompileError>([&] { return program.kernel("k")(7).compile("sm_90"); },
                             {"broken.cu(3)", "oops", "k<7>", "-DFAST=1", "sm_90", "NVRTC"});
  check_throws<CompileError>([] { return compile_k("#include <bad.h>", {.headers = {{"bad.h", "\noops"}}}); },
                             {"bad.h(2)"});
  check_throws<CompileError>([] { return compile_k("__global__ void other() {}"); }, {"\"k\" is undefined"});
  check_throws<CompileError>([] { return compile_k("", {.options = {"--no-such-option"}}); }, {"--no-such-option"});

  const auto header = write("inc/bad.h", "\n\n\noops");
  const auto file = write("src/k.cu", "\n#warning here\n#include <bad.h>");
  check_throws<CompileError>(
      [&] { return Program::from_file(file, {.include_dirs = {root / "inc/"}}).kernel("k")().compile("sm_90"); },
      {header.string() + "(4)", file.string() + "(2)"});
}

TEST_CASE_FIXTURE(Sandbox, "template arguments that do not fit the kernel are refused") {
  const Program program{"test.cu", R"(
    template <class T, int N = 1> __global__ void k(T*) {}
    template <class T> struct Box {};
    __global__ void plain(Box<int>) {}
    namespace { __global__ void hidden() {} }
    extern "C" __global__ void unmangled() {}
    __global__ void both() {}
    template <int N> __global__ void both() {}
  )"};
  const Kernel k = program.kernel("k");
  for (const Variant& variant : {k(), k(2, DType::int8), k(DType::int8, 2, true)})
    check_throws<CompileError>([&] { return variant.compile("sm_90"); }, {"each template parameter"});
  for (const char* name : {"plain", "hidden", "unmangled"})
    check_throws<CompileError>([&] { return program.kernel(name)(3).compile("sm_90"); }, {name, "is no template"});
  CHECK(k(DType::int8).compile("sm_90").log.empty());
  CHECK(program.kernel("both")(3).compile("sm_90").log.empty());
}

TEST_CASE_FIXTURE(Sandbox, "a slip in the source is not blamed on what Kiln appends") {
  const auto log_of = [](const std::string& source) -> std::string {
    try {
      return Program{"slip.cu", source}.kernel("k")(DType::float16).compile("sm_90").log;
    } catch (const CompileError& error) {
      return error.log();
    }
  };
  const std::string unclosed = log_of("template <class T>\n__global__ void k(T* x) { if (x) { }");
  CHECK(unclosed.contains("slip.cu(2)"));
  for (const std::string& log : {unclosed, log_of("__global__ void other() {}")}) {
    CHECK(log.contains("error"));
    CHECK_FALSE_MESSAGE(log.contains("kiln_"), log);
    CHECK_FALSE_MESSAGE(log.contains(".cuh"), log);
  }
  check_throws<CompileError>([] { return compile_k("#include <cstdint>"); }, {"<cuda/std/cstdint>"});
}

TEST_CASE_FIXTURE(Sandbox, "what Kiln appends takes nothing from a valid kernel") {
  CHECK(compile_k("struct V { __device__ int x() { return 1; } };\n__global__ void k(V* v) {}").log.empty());
  CHECK(compile_k("__constant__ float full[16384];\n__global__ void k(float* x, int i) { *x = full[i]; }").log.empty());
}

TEST_CASE_FIXTURE(Sandbox, "kernels that are generic in their dtypes compile for the 16-bit floats") {
  const Kernel kernel = Program{"test.cu", R"(
    #include <cuda_fp16.h>
    template <class In, class Out>
    __global__ void k(const In* in, Out* out, const __half* half) {
      out[0] = in[0];
      out[1] = *half;
      out[2] = in[0] > 0 ? in[0] : In(0);
      out[3] *= __ldg(in);
      atomicAdd(out, Out(in[1]));
    })"}
                            .kernel("k");
  for (const DType in : {DType::float32, DType::float16, DType::bfloat16}) {
    for (const DType out : {DType::float16, DType::bfloat16}) CHECK(kernel(in, out).compile("sm_75").log.empty());
  }
}

TEST_CASE_FIXTURE(Sandbox, "a byte order mark and CRLF change nothing") {
  const std::string saved = "\xEF\xBB\xBF";
  write("disk.h", saved + "#define A \\\r\n 1\r\n");
  const std::string source =
      "#include \"disk.h\"\r\n#include <memory.h>\r\n__global__ void k(int* x) { *x = A + B; }\r\n";
  const auto file = write("k.cu", saved + source);
  const Binary binary =
      Program::from_file(file, {.headers = {{"memory.h", saved + "#define B 2\r\n"}}}).kernel("k")().compile("sm_90");
  CHECK(binary.log.empty());
  CHECK(binary.cubin == Program{"k.cu", "__global__ void k(int* x) { *x = 3; }", {.options = {"-DCUDA"}}}
                            .kernel("k")()
                            .compile("sm_90")
                            .cubin);
}

TEST_CASE_FIXTURE(Sandbox, "bad programs are refused with the cause") {
  const auto compile_file = [](const fs::path& file) {
    return Program::from_file(file).kernel("k")().compile("sm_90");
  };
  check_throws<ArgumentError>([&] { return compile_file(root / "none.cu"); }, {"none.cu", "No such file"});
  check_throws<ArgumentError>([&] { return compile_file(root); }, {"Is a directory"});
  check_throws<ArgumentError>([&] { return compile_file(write("wide.cu", {"\xFF\xFEk\0", 4})); },
                              {"wide.cu", "UTF-16"});
  check_throws<ArgumentError>([] { return compile_k("", {.options = {"-arch=sm_80"}}); },
                              {"-arch=sm_80", "arch_specific"});
  check_throws<ArgumentError>([] { return compile_k("", {.options = {"--pch"}}); }, {"stale"});
  check_throws<ArgumentError>([] { return compile_k("", {.options = {"-std=c++11"}}); }, {"C++14"});
  check_throws<ArgumentError>([] { return compile_k("", {.options = {"-I"}}); }, {"needs a folder"});
}

TEST_CASE_FIXTURE(Sandbox, "include folders may be relative or given as options") {
  write("a b/one.h", "");
  write("c/two.h", "");
  write("d/three.h", "");
  write("here.h", "");
  const fs::path earlier = fs::current_path();
  fs::current_path(root);
  const Program program{"k.cu",
                        "#include <one.h>\n#include <two.h>\n#include <three.h>\n__global__ void k() {}",
                        {.include_dirs = {"a b"}, .options = {"-Ic", "--include-path", "d"}}};
  check_throws<CompileError>([] { return compile_k("#include \"here.h\""); }, {"here.h"});
  fs::current_path(earlier);
  CHECK(program.kernel("k")().compile("sm_90").log.empty());
}

TEST_CASE_FIXTURE(Sandbox, "the toolkit's headers are found without flags") {
  const Binary binary = Program{"test.cu", R"(
    #include <cuda_bf16.h>
    #include <cuda_fp16.h>
    #include <cub/block/block_reduce.cuh>
    template <class T>
    __global__ void k(const __half* a, const __nv_bfloat162* b, T* out) {
      using Reduce = cub::BlockReduce<float, 128>;
      __shared__ Reduce::TempStorage storage;
      *out = Reduce{storage}.Sum(__half2float(a[threadIdx.x]) + __low2float(b[threadIdx.x]));
    })"}
                            .kernel("k")(DType::float16)
                            .compile("sm_90");
  const auto& parameters = binary.kernels.at(0).parameters;
  CHECK(parameters.at(0).dtype == DType::float16);
  CHECK(parameters.at(1).dtype == DType::bfloat16);
  CHECK(parameters.at(1).is_vector);
}

TEST_CASE_FIXTURE(Sandbox, "nothing that NVRTC offers is missing from a program without headers") {
  CHECK(compile_k("__global__ void k(unsigned long long t, float* x) { *x = tex2D<float>(t, 0, 0); }").log.empty());
  CHECK(compile_k("#ifndef cudaStreamNonBlocking\n#warning missing\n#endif\n__global__ void k() {}").log.empty());
}

TEST_CASE_FIXTURE(Sandbox, "a program's macros and dialect do not disturb what Kiln appends") {
  const std::string source =
      "#define x y\n#define T 1\n#define value 3\ntypedef short __half;\n__global__ void k(__half*) {} // \\";
  CHECK(compile_k(source, {.options = {"-DP=2", "-std=c++14"}}).kernels.at(0).parameters.at(0).dtype == DType::int16);
}

TEST_CASE_FIXTURE(Sandbox, "a program's macros do not reach the types that its variant needs") {
  const Program program{"test.cu", "#define value 3\n#define bits 4\ntemplate <class T> __global__ void k(T*) {}"};
  CHECK(program.kernel("k")(DType::float16).compile("sm_90").log.empty());
}

TEST_CASE_FIXTURE(Sandbox, "arch_specific unlocks Hopper's own instructions") {
  const std::string source = R"(__global__ void k() { asm volatile("wgmma.fence.sync.aligned;"); })";
  check_throws<CompileError>([&] { return compile_k(source); }, {"wgmma"});
  CHECK(compile_k(source, {.arch_specific = true}).cache_file.filename().string().starts_with("sm_90a-"));
}

TEST_CASE_FIXTURE(Sandbox, "the debug setting keeps the sources where the line info points") {
  const std::string source = "#include <twice.h>\n__global__ void k(float* x) { *x = twice(*x); }";
  const ProgramOptions options{.headers = {{"twice.h", "__device__ float twice(float x) { return __sinf(x) * 2; }"}}};
  CHECK_FALSE(compile_k(source, options).cubin.contains(".debug_line"));

  change_settings([](Settings& chosen) { chosen.debug = true; });
  const Binary binary = compile_k(source, options);
  CHECK_FALSE(binary.from_cache);
  int kept = 0;
  for (const auto& file : cache_files()) {
    if (file.filename() != "test.cu" && file.filename() != "twice.h") continue;
    ++kept;
    CHECK(detail::read_file(file) == (file.filename() == "test.cu" ? source : options.headers.at("twice.h")));
    CHECK(binary.cubin.contains(file.parent_path().string()));
  }
  CHECK(kept == 2);
  CHECK(compile_k(source, options).from_cache);
}

}  // namespace kiln::test
