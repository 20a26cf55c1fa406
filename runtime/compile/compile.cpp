#include "compile/compile.hpp"

#include <algorithm>

#include "compile/header_recorder.hpp"
#include "compile/preamble.hpp"
#include "compile/precompiled_header.hpp"
#include "compile/signature.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "cuda/driver.hpp"

namespace kiln::detail {
namespace {

bool at_least(CudaVersion version, int major, int minor) {
  return std::pair{version.major, version.minor} >= std::pair{major, minor};
}

/// --minimal leaves out textures, surfaces and the cuda* names, which saves a sixth of a small compile. A program
/// that needs them fails under it and is compiled again. Only one that could ask whether they exist must not try.
bool may_try_minimal(const Recipe& recipe) {
  std::string text = recipe.source + fmt::format("{}", fmt::join(recipe.options, " "));
  for (const auto& [name, header] : recipe.headers) text += header;
  for (const auto& [name, header] : recipe.headers) {
    text = replace_all(replace_all(text, "include <" + name + ">", ""), "include \"" + name + "\"", "");
  }
  text = lower_case(replace_all(replace_all(text, "include <kiln/", ""), "__CUDA_ARCH__", ""));
  return !text.contains("include") && !text.contains("cuda") && !text.contains("_h__");
}

/// Stops a compile, by hiding every further file, once it has read so many that precompiling them would pay.
class LightHeaders final : public FileView {
 public:
  explicit LightHeaders(FileView& files) : files_{files} {}

  const std::string* open(const char* path) override {
    const std::string* text = are_heavy() ? nullptr : files_.open(path);
    if (text != nullptr) ++count_;
    return text;
  }

  bool inspect(const char* path, struct stat& status) override { return files_.inspect(path, status); }

  /// cuda_fp16.h is a few files and <cuda/std/cstdint> about 40, while <cuda/std/type_traits> and cub are hundreds.
  [[nodiscard]] bool are_heavy() const { return count_ >= 64; }

 private:
  FileView& files_;
  int count_ = 0;
};

/// How much of Kiln's own follows the user's source. Coming last, it leaves line numbers and macros alone.
enum class Extent : std::uint8_t { source, kernels, signatures };

/// The runs of NVRTC for one recipe, with its folders spelled one way.
class Attempt {
 public:
  Attempt(const Recipe& recipe, const Target& target, Nvrtc& nvrtc, SearchPath::Spelling spelling)
      : recipe_{recipe},
        target_{target},
        nvrtc_{nvrtc},
        search_path_{recipe, nvrtc.toolkit_headers(), spelling},
        name_{search_path_.spell({HeaderPlace::source_folder, recipe.name})},
        by_path_{spelling == SearchPath::Spelling::by_path},
        // A source that is a file goes by its path only where the binary is meant to hold paths.
        keeps_path_{by_path_ && !recipe.source_folder.empty()},
        recorder_{search_path_, name_} {
    if (at_least(nvrtc.version(), 12, 4) && may_try_minimal(recipe)) output_ = run(Extent::signatures, {"--minimal"});
    if (!output_.succeeded) output_ = may_precompile() ? run_sharing_preamble() : run(Extent::signatures);
  }

  /// Whether NVRTC may have failed only because its reads went past the recorder, to folders that do not exist.
  [[nodiscard]] bool failed_unobserved() const {
    return !output_.succeeded && output_.log.contains("open source file") && !recorder_.saw_reads();
  }

  Compiled result() {
    if (!output_.succeeded) throw_error(plainest_log());
    Binary binary{.cubin = std::move(output_.cubin),
                  .log = by_path_ ? search_path_.restore_paths(output_.log) : output_.log,
                  .target = target_.name(),
                  .nvrtc_version = nvrtc_.version()};
    const std::size_t count = recipe_.expressions.size();
    for (std::size_t i = 0; i < count; ++i) {
      if (drops_template_arguments(recipe_.expressions[i], output_.lowered_names[i]))
        throw_error(
            fmt::format("error: {} has template arguments, but the kernel is no template\n", recipe_.expressions[i]));
      binary.kernels.push_back(
          {recipe_.expressions[i], output_.lowered_names[i], parse_signature(output_.lowered_names[count + i])});
    }
    return {std::move(binary), recorder_.dependencies()};
  }

 private:
  [[nodiscard]] std::string appendix(Extent extent) const {
    if (extent == Extent::source) return {};
    std::string text =
        fmt::format("\n\n#line 1 \"end of the source\"\n#if __has_include(\"{}\")\n#endif\n", HeaderRecorder::canary);
    if (std::ranges::any_of(recipe_.expressions, [](const auto& kernel) { return kernel.contains("float16"); })) {
      text += "#undef bits\n#include <kiln/types.cuh>\n";
    }
    return extent == Extent::kernels ? text : text + "#include <kiln/detail/signature.cuh>\n";
  }

  [[nodiscard]] NvrtcInput input_for(Extent extent, std::vector<std::string> options = {}) const {
    options.insert(options.end(), {"--gpu-architecture=" + target_.name(), "--modify-stack-limit=false"});
    if (at_least(nvrtc_.version(), 12, 9)) {
      // Without the first, NVRTC initializes CUDA, which breaks a later fork. The second makes output repeatable.
      options.insert(options.end(), {"--no-cache", "--frandom-seed=1"});
    }
    options.append_range(recipe_.options);
    options.append_range(search_path_.include_options());

    const std::string source = keeps_path_ ? recipe_.source : attributed_to(recipe_.name, recipe_.source);
    NvrtcInput input{name_, source + appendix(extent), recipe_.headers, std::move(options), {}};
    for (const auto& [name, text] : kiln_headers()) input.headers.emplace(name, text);
    if (extent >= Extent::kernels) {
      for (const auto& kernel : recipe_.expressions) input.name_expressions.push_back("&" + kernel);
    }
    if (extent == Extent::signatures) {
      for (const auto& kernel : recipe_.expressions) input.name_expressions.push_back(signature_expression(kernel));
    }
    return input;
  }

  NvrtcOutput run(Extent extent, std::vector<std::string> options = {}) {
    return nvrtc_.compile(input_for(extent, std::move(options)), recorder_);
  }

  /// Only a template has further variants to gain.
  [[nodiscard]] bool may_precompile() const {
    return !by_path_ && at_least(nvrtc_.version(), 12, 8) && preamble_length(recipe_.source) > 0 &&
           std::ranges::any_of(recipe_.expressions, [](const auto& kernel) { return kernel.contains('<'); });
  }

  /// The first variant takes the same way as later ones, so that no binary depends on their order.
  NvrtcOutput run_sharing_preamble() {
    const std::string_view source = recipe_.source;
    const std::string_view preamble = source.substr(0, preamble_length(source));
    // As a header beside the source, since NVRTC precompiles no #line of the source itself.
    const std::string header_name = name_ + " (preamble)";
    NvrtcInput start = input_for(Extent::source);
    start.headers.emplace(header_name, attributed_to(recipe_.name, preamble));
    start.source = fmt::format("#include \"{}\"\n;\n", header_name);

    NvrtcInput input = input_for(Extent::signatures);
    auto header = PrecompiledHeader::find(start, nvrtc_, search_path_);
    if (!header) {
      LightHeaders light{recorder_};
      NvrtcOutput output = nvrtc_.compile(input, light);
      if (!light.are_heavy()) return output;
      header = PrecompiledHeader::find_or_make(start, nvrtc_, search_path_);
    }
    input.headers = start.headers;
    input.source = start.source +
                   attributed_to(recipe_.name, source.substr(preamble.size()), std::ranges::count(preamble, '\n') + 1) +
                   appendix(Extent::signatures);
    NvrtcOutput output = header->compile(std::move(input), recorder_);
    return output.succeeded ? output : run(Extent::signatures);
  }

  /// A slip such as a missing brace shows as errors in what Kiln appended, so this leaves out as much as still fails.
  std::string plainest_log() {
    std::string log = output_.log;
    if (log.contains("__kiln_") || log.contains("signature.cuh") || log.contains("types.cuh")) {
      NvrtcOutput plainer = run(Extent::source);
      if (plainer.succeeded) plainer = run(Extent::kernels);
      if (!plainer.succeeded) log = std::move(plainer.log);
    }
    if (!keeps_path_)
      log = replace_all("\n" + log, "\n" + recipe_.name + "(",
                        "\n" + (recipe_.source_folder / recipe_.name).string() + "(")
                .substr(1);
    // NVRTC reports a wrong kernel name or template argument against a file of its own.
    return replace_all(search_path_.restore_paths(log), "__nv_name_map", "the variant's name");
  }

  [[noreturn]] void throw_error(const std::string& log) {
    std::string message = fmt::format(
        "cannot compile {} from {} for {}\n{}\noptions: {}", fmt::join(recipe_.expressions, " and "),
        (recipe_.source_folder / recipe_.name).string(), target_.name(), log, fmt::join(recipe_.options, " "));
    for (const auto& folder : recipe_.include_dirs) message += " -I" + folder.string();
    const auto& toolkit = nvrtc_.toolkit_headers().front();
    message += fmt::format("\ncompiler: NVRTC {} ({})\ntoolkit headers: {}", to_string(nvrtc_.version()),
                           nvrtc_.file().string(), toolkit.empty() ? "none found" : toolkit.string());
    if (log.contains("name(2): error: cannot determine which instance of function template")) {
      message +=
          "\nA variant must give each template parameter that has no default, in the kernel's order, and no more.";
    } else if (recipe_.files && log.contains("open source file")) {
      message +=
          "\nA recording has only the headers that its own targets read: record on this one too, or write a manifest.";
    } else if (log.contains("open source file") || (!toolkit.empty() && log.starts_with(toolkit.string()))) {
      message +=
          "\nDevice code has no host headers: use <cuda/std/cstdint> and the like. Those and cub need a toolkit of "
          "NVRTC's own major release (set CUDA_HOME), or the wheels nvidia-cuda-runtime, -crt and -cccl.";
    }
    throw CompileError{message, log};
  }

  const Recipe& recipe_;
  const Target& target_;
  Nvrtc& nvrtc_;
  SearchPath search_path_;
  std::string name_;
  bool by_path_;
  bool keeps_path_;
  HeaderRecorder recorder_;
  NvrtcOutput output_;
};

}  // namespace

Compiled compile(const Recipe& recipe, const Target& target, Nvrtc& nvrtc) {
  nvrtc.require_target(target);
  if (!recipe.records_paths()) {
    Attempt attempt{recipe, target, nvrtc, SearchPath::Spelling::by_role};
    if (!attempt.failed_unobserved()) return attempt.result();
  }
  return Attempt{recipe, target, nvrtc, SearchPath::Spelling::by_path}.result();
}

}  // namespace kiln::detail
