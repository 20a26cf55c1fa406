#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

#include <kiln/kiln.hpp>
#include <kiln/tuner.hpp>

#include "bench/case_loop.hpp"
#include "core/file.hpp"
#include "core/text.hpp"
#include "cuda/nvrtc.hpp"
#include "ops/elementwise_plan.hpp"
#include "suites/bare.hpp"
#include "suites/common.hpp"
#include "suites/suites.hpp"

namespace kiln::suites {
namespace {

constexpr int dim = 128;
constexpr const char* folder_variable = "KILN_BENCH_FOLDER";

/// A new program has nothing in memory, so it goes to the disk.
Kernel new_scale_rows() { return Program{"scale_rows.cu", kernel_text_with_types()}.kernel("scale_rows"); }

void launch(const Kernel& scale_rows, const Tensor& x, CUstream stream) {
  scale_rows(x.dtype(), dim, true).launch({.grid = 1, .block = dim, .stream = stream}, x, x, 2.0F, 1);
}

/// An empty cache in place of the user's.
class Scratch {
 public:
  Scratch() {
    configure({.cache_dir = folder.path, .nvrtc = earlier_.nvrtc});
    ::setenv(folder_variable, folder.path.c_str(), 1);
  }
  ~Scratch() { configure(earlier_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  TemporaryFolder folder;

 private:
  Settings earlier_ = settings();
};

struct Times {
  std::vector<double> kiln;
  std::vector<double> bare;
};

/// In turns, so that a change in the host's speed falls on both.
template <class Kiln, class Bare>
Times take_turns(int rounds, const Kiln& time_kiln, const Bare& time_bare) {
  Times times;
  for (int round = 0; round < rounds; ++round) {
    times.bare.push_back(time_bare());
    times.kiln.push_back(time_kiln());
  }
  return times;
}

double time_in_new_process(const char* who) {
  std::FILE* child = ::popen(fmt::format("/proc/{}/exe bench first-launch {}", ::getpid(), who).c_str(), "r");
  double time = 0;
  for (std::array<char, 256> line{}; child != nullptr && std::fgets(line.data(), line.size(), child) != nullptr;) {
    if (std::string_view{line.data()}.starts_with(first_launch_tag))
      time = std::strtod(&line[first_launch_tag.size()], nullptr);
  }
  if (child == nullptr || ::pclose(child) != 0 || time <= 0) throw Error{"the process that times a launch failed"};
  return time;
}

class RuntimeSuite {
 public:
  RuntimeSuite() {
    detail::replace_file(scratch_.folder.path / "bare.cubin", binary_.cubin);
    detail::replace_file(scratch_.folder.path / "bare.name", binary_.kernels[0].mangled_name);
  }

  [[nodiscard]] Times cold_compile() const {
    const BareNvrtc nvrtc{.library = detail::SharedLibrary{detail::Nvrtc::find(settings().nvrtc, target_).file()}};
    const std::string architecture = "-arch=" + target_.name();
    std::vector options{architecture.c_str()};
    if (binary_.nvrtc_version.major > 12 || binary_.nvrtc_version.minor >= 9) options.push_back("--no-cache");
    int width = 1000;
    // NVRTC gets the easier job: float, and no header.
    return take_turns(
        21, [&] { return microseconds([&] { scale_rows_(DType::bfloat16, width, true).compile(target_); }); },
        [&] {
          const std::string kernel = fmt::format("scale_rows<float, {}, true>", ++width);
          return microseconds([&] { nvrtc.compile(kernel_text, kernel, options); });
        });
  }

  [[nodiscard]] Times disk_hit() const {
    const std::string file = scratch_.folder.path / "bare.cubin";
    return take_turns(
        201, [&] { return microseconds([&] { new_scale_rows()(DType::bfloat16, dim, true).compile(target_); }); },
        [&] { return microseconds([&] { std::ignore = detail::read_file(file); }); });
  }

  [[nodiscard]] static Times first_launch() {
    return take_turns(5, [] { return time_in_new_process("kiln"); }, [] { return time_in_new_process("bare"); });
  }

  [[nodiscard]] Times hot_launch(bool on_default_stream) const {
    return beside_bare_launches(on_default_stream, [&](void* data) {
      return [&, x = Tensor{data, DType::bfloat16, dim}](CUstream stream) { launch(scale_rows_, x, stream); };
    });
  }

  [[nodiscard]] Times hot_tuned_launch() const {
    const Tuner tuner{scale_rows_, {{.block = dim}, {.block = 2 * dim}}};
    return beside_bare_launches(true, [&](void* data) {
      return [&, x = Tensor{data, DType::bfloat16, dim}](CUstream stream) {
        tuner(x.dtype(), dim, true).launch({.size = 1, .stream = stream}, x, x, 2.0F, 1);
      };
    });
  }

  [[nodiscard]] Times hot_embedding() const {
    return beside_bare_launches(true, [](void* data) {
      const Tensor timesteps{data, DType::float32, 1};
      return [timesteps, out = timesteps.as_strided({1, 256}, {256, 1}, 256)](CUstream stream) {
        ops::timestep_embedding(out, timesteps, {}, stream);
      };
    });
  }

  /// On two matrices, the second of which may be transposed.
  [[nodiscard]] Times hot_add(bool is_transposed) const {
    const Buffer memory{DType::float32, {3, 512, 512}};
    const Tensor out = memory.as_strided({512, 512}, {512, 1});
    const ops::Operand x = out.as_strided(out.shape(), out.strides(), out.size());
    const ops::Operand y = out.as_strided(out.shape(), is_transposed ? Extents{1, 512} : out.strides(), 2 * out.size());
    return beside_bare_launches(true,
                                [&](void* /*data*/) { return [&](CUstream stream) { ops::add(out, x, y, stream); }; });
  }

  /// From three tensors to a kernel's template arguments and parameter, with nothing beside it.
  [[nodiscard]] static Times planning(const Extents& shape, const Extents& other_strides) {
    constexpr int burst = 1000;
    const Tensor plain{nullptr, DType::float32, shape};
    const Tensor other = plain.as_strided(shape, other_strides);
    const std::vector slots(3, ops::elementwise::tensor_slot(plain, 0));
    std::vector<double> times(101);
    for (double& time : times) {
      time = microseconds([&] {
               for (int i = 0; i < burst; ++i) {
                 const detail::IterationSpace space{shape, std::array{&plain, &plain, &other}};
                 std::ignore = ops::elementwise::plan({space, slots, 1, std::nullopt});
               }
             }) /
             burst;
    }
    return {times, {}};
  }

  /// The first result of an expression that no cache holds, beside the compile of the five-line kernel.
  [[nodiscard]] Times new_expression(std::int64_t side, bool is_transposed) const {
    const Buffer x{DType::bfloat16, {side, side}};
    const Buffer out{DType::bfloat16, x.shape()};
    const Tensor y = x.as_strided(x.shape(), is_transposed ? Extents{1, side} : x.strides());
    std::vector<double> times(7);
    std::ranges::generate(times, [&, n = 0] mutable {
      return microseconds([&] {
        ops::Elementwise{fmt::format("a * x + y + {}", ++n)}({{"out", out}, {"a", 2.0}, {"x", x}, {"y", y}});
        synchronize();
      });
    });
    return {times, cold_compile().bare};
  }

 private:
  /// `make_launch` takes GPU memory, and returns what launches on a stream.
  template <class MakeLaunch>
  [[nodiscard]] Times beside_bare_launches(bool on_default_stream, const MakeLaunch& make_launch) const {
    // Short enough that the driver's queue never fills, so that this is host time alone.
    constexpr int burst = 200;
    BareDriver cuda;
    CUfunction function = cuda.load_function(binary_.cubin, binary_.kernels[0].mangled_name);
    CUstream stream = on_default_stream ? nullptr : cuda.stream;
    const auto each = [&](const auto& one_launch) {
      const double time = microseconds([&] {
        for (int i = 0; i < burst; ++i) one_launch(stream);
      });
      check_bare(cuda.synchronize(stream));
      return time / burst;
    };
    const auto with_kiln = make_launch(cuda.data);
    each(with_kiln);
    return take_turns(
        301, [&] { return each(with_kiln); },
        [&] { return each([&](CUstream on) { cuda.launch_scale_rows(function, dim, on); }); });
  }

  Scratch scratch_;
  Target target_ = device_count() > 0 ? device_info().target : "sm_90";
  Kernel scale_rows_ = new_scale_rows();
  Binary binary_ = scale_rows_(DType::bfloat16, dim, true).compile(target_);
};

struct RuntimeCase {
  std::string name;
  bool needs_gpu;
  std::function<Times(const RuntimeSuite&)> time;
};

}  // namespace

std::vector<bench::Row> time_runtime(const std::string& filter, const bench::SweepOptions& options) {
  std::vector<RuntimeCase> cases{
      {"cold compile", false, &RuntimeSuite::cold_compile},
      {"disk hit", false, &RuntimeSuite::disk_hit},
      {"first launch, warm disk", true, [](const auto& /*suite*/) { return RuntimeSuite::first_launch(); }},
      {"hot launch, default stream", true, [](const auto& suite) { return suite.hot_launch(true); }},
      {"hot launch, created stream", true, [](const auto& suite) { return suite.hot_launch(false); }},
      {"hot launch, tuned", true, &RuntimeSuite::hot_tuned_launch},
      {"hot launch, timestep_embedding", true, &RuntimeSuite::hot_embedding},
      {"planning, contiguous", false,
       [](const auto& /*suite*/) { return RuntimeSuite::planning({512, 512}, {512, 1}); }},
      {"planning, 4 dimensions reversed", false,
       [](const auto& /*suite*/) { return RuntimeSuite::planning({30, 30, 30, 30}, {1, 30, 900, 27000}); }},
      {"hot launch, add", true, [](const auto& suite) { return suite.hot_add(false); }},
      {"hot launch, add, transposed", true, [](const auto& suite) { return suite.hot_add(true); }},
      {"new expression", true, [](const auto& suite) { return suite.new_expression(1024, false); }},
      {"new expression, odd size", true, [](const auto& suite) { return suite.new_expression(1023, false); }},
      {"new expression, transposed", true, [](const auto& suite) { return suite.new_expression(1024, true); }},
      {"new expression, transposed, odd size", true,
       [](const auto& suite) { return suite.new_expression(2047, true); }}};
  std::erase_if(cases, [&](const RuntimeCase& one) {
    return !one.name.contains(filter) || (one.needs_gpu && device_count() == 0);
  });
  std::vector<bench::Row> rows;
  if (cases.empty()) return rows;

  const RuntimeSuite suite;
  const bench::TimingOptions on_host{.mode = bench::Mode::host};
  detail::run_cases(cases, options, [&](const RuntimeCase& one) {
    bench::Row& row = rows.emplace_back(bench::Row{"runtime", one.name, "kiln", {.mode = bench::Mode::host}});
    try {
      const Times times = one.time(suite);
      row.timing = bench::summarize(times.kiln, on_host);
      if (!times.bare.empty()) row.floor = median(times.bare);
    } catch (const Error& error) {
      row.problem = error.what();
    }
    return true;
  });
  return rows;
}

double time_first_launch(bool bare) {
  const std::string folder = detail::environment(folder_variable);
  if (folder.empty()) detail::fail("first-launch is a part of kiln bench runtime; run that");
  ::setenv("KILN_CACHE_DIR", folder.c_str(), 1);
  for (const char* setting : {"KILN_CACHE_PATH", "KILN_RECORD", "KILN_DEBUG", "KILN_COMPILE"}) ::unsetenv(setting);
  const std::string name = detail::read_file(folder + "/bare.name").value_or("");
  const Kernel scale_rows = new_scale_rows();
  BareDriver cuda;
  if (!bare) return microseconds([&] { launch(scale_rows, {cuda.data, DType::bfloat16, dim}, nullptr); });
  return microseconds([&] {
    const std::string cubin = detail::read_file(folder + "/bare.cubin").value_or("");
    cuda.launch_scale_rows(cuda.load_function(cubin, name), dim, nullptr);
  });
}

}  // namespace kiln::suites
