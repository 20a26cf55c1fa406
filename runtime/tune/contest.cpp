#include "tune/contest.hpp"

#include <algorithm>
#include <map>

#include <kiln/bench/data.hpp>
#include <kiln/device.hpp>

#include "bench/event_timer.hpp"
#include "cache/cached_compile.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "cuda/cupti.hpp"
#include "launch/arguments.hpp"
#include "launch/function.hpp"
#include "launch/in_threads.hpp"
#include "launch/libraries.hpp"
#include "tune/race.hpp"
#include "tune/trial_data.hpp"

namespace kiln::detail {
namespace {

/// Much of NVRTC's work runs for one thread at a time, so more would only wait.
constexpr unsigned most_compiling_threads = 8;

/// A variant's code, loaded apart from its program: the losers' is then unloaded, and the winner's variables stay new.
struct Code {
  Libraries libraries;
  const Library* library = nullptr;
  std::optional<Function> function;
  std::string problem;
};

struct Untimeable : Error {
  using Error::Error;
};

/// Why times taken in this process would say nothing of another, or empty.
std::string_view distortion() {
  if (environment("CUDA_LAUNCH_BLOCKING") == "1") return "CUDA_LAUNCH_BLOCKING is set";
  if (sanitizer_is_attached()) return "compute-sanitizer is attached";
  return {};
}

std::string first_error(const CompileError& error) {
  const std::vector<std::string> lines = split(error.log(), "\n");
  const auto line = std::ranges::find_if(lines, [](const std::string& text) { return text.contains("error"); });
  return line != lines.end() ? *line : error.what();
}

bool is_out_of_memory(const CudaError& error) { return error.code() == CUDA_ERROR_OUT_OF_MEMORY; }

class Contest {
 public:
  Contest(const std::vector<Contender>& contenders, const TunedCall& call)
      : contenders_{contenders}, call_{call}, data_{call} {
    for (const Contender& contender : contenders) verdict_.attempts.push_back({contender.candidate});
  }

  Verdict hold(const std::string& kernel, const Context& context) && {
    compile(context);
    keep_if([&](std::size_t index) { return mismatch_of(index); });
    for (const std::size_t index : running_) data_.admit(function_of(index).symbol());
    try {
      data_.make_copies();
    } catch (const CudaError& error) {
      if (!is_out_of_memory(error)) throw;
      verdict_.obstacle = "there is no memory for copies of the tensors; a reset hook needs none";
    }
    if (verdict_.obstacle.empty()) try_all();
    if (running_.empty()) fail<Error>("no candidate of {} works:{}", kernel, problems());
    if (!verdict_.obstacle.empty()) verdict_.winner = running_.front();
    verdict_.entry = code_of(verdict_.winner).library->entry;
    return std::move(verdict_);
  }

 private:
  [[nodiscard]] const Code& code_of(std::size_t index) const {
    return code_.at(contenders_[index].variant.expression());
  }
  [[nodiscard]] const Function& function_of(std::size_t index) const { return *code_of(index).function; }

  /// Drops each contender for which `problem_of` gives one.
  template <class ProblemOf>
  void keep_if(const ProblemOf& problem_of) {
    std::erase_if(running_,
                  [&](std::size_t index) { return !(verdict_.attempts[index].problem = problem_of(index)).empty(); });
  }

  void compile(const Context& context) {
    std::vector<std::function<void()>> jobs{EventTimer::load_instruments};
    if (call_.config.check && !call_.config.reset) jobs.emplace_back(StandIn::load_kernel);
    // Only the winner is for shipping.
    Settings unrecorded = settings();
    unrecorded.record.clear();
    for (const Contender& contender : contenders_) {
      running_.push_back(running_.size());
      const auto [place, is_new] = code_.try_emplace(contender.variant.expression());
      if (is_new) jobs.emplace_back([&, &code = place->second] { load(code, contender.variant, unrecorded); });
    }
    run_in_threads(context, jobs.size(), most_compiling_threads, [&](std::size_t job) { jobs[job](); });
    keep_if([&](std::size_t index) { return code_of(index).problem; });
  }

  static void load(Code& code, const Variant& variant, const Settings& chosen) try {
    const DeviceInfo& device = device_info();
    code.library = &code.libraries.load(cached_compile(recipe_of(variant), device.target, chosen));
    code.function.emplace(code.library->handle, code.library->entry.binary.kernels.front(), device);
    // A program's tables and pointers are as its user filled them.
    for (const auto& [name, variable] : code.library->symbols.variables) {
      if (!variable.awaits_writes) continue;
      const Tensor original = variant.variable(name);
      bench::copy(code.library->variable(name, original.dtype(), original.device()), original);
    }
  } catch (const CompileError& error) {
    code.problem = "it does not compile: " + first_error(error);
  } catch (const CudaError& error) {
    code.problem = error.what();
  }

  [[nodiscard]] std::string mismatch_of(std::size_t index) const try {
    launch(index, call_.dry_run_for(contenders_[index].candidate));
    return {};
  } catch (const ArgumentError& error) {
    return error.what();
  }

  void launch(std::size_t index, const LaunchConfig& config) const {
    const Function& function = function_of(index);
    function.launch(config, KernelArguments{function.symbol(), data_.arguments()}.addresses());
  }

  void try_all() {
    try {
      keep_if([&](std::size_t index) { return try_once(index); });
      verdict_.obstacle = distortion();
      if (verdict_.obstacle.empty() && !running_.empty()) time_all();
    } catch (const Untimeable& error) {
      verdict_.obstacle = error.what();
    } catch (...) {
      undo_if_possible();
      throw;
    }
    data_.undo();
  }

  void undo_if_possible() try {
    data_.undo();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the first error says more
  }

  /// Returns what is wrong with it.
  std::string try_once(std::size_t index) {
    const Candidate& candidate = contenders_[index].candidate;
    const LaunchConfig config = call_.config_for(candidate);
    data_.undo();
    synchronize();
    try {
      launch(index, config);
      data_.note_launch();
    } catch (const Error& error) {
      return error.what();
    }
    // A fault ruins the context, so there is no going on.
    check(driver().synchronize_context(),
          fmt::format("run the candidate {} of {}", to_string(candidate), contenders_[index].variant.expression()));
    const std::string fault = data_.check();
    return fault.empty() ? fault : "the check rejected it: " + fault;
  }

  void time_all() {
    bench::TimingOptions options{.reset = [&] { data_.undo(); }};
    std::optional<EventTimer> timer;
    const auto make_timer = [&] { timer.emplace(options, call_.config.stream, EventTimer::Reach::the_stream); };
    try {
      make_timer();
    } catch (const CudaError& error) {
      if (!is_out_of_memory(error)) throw;
      options.cold_l2 = false;
      make_timer();
    }
    const Standings standings = race(running_.size(), [&](std::size_t runner) {
      const LaunchConfig config = call_.config_for(contenders_[running_[runner]].candidate);
      const auto enqueue = [&] {
        launch(running_[runner], config);
        data_.note_launch();
      };
      const std::optional<Sample> sample = timer->time_launch(enqueue);
      if (!sample) throw Untimeable{"its launches keep waiting for the GPU, as they do under a profiler"};
      return sample->time;
    });
    for (std::size_t runner = 0; runner < running_.size(); ++runner)
      verdict_.attempts[running_[runner]].microseconds = standings.times[runner];
    verdict_.winner = running_[standings.winner];
  }

  [[nodiscard]] std::string problems() const {
    std::string text;
    for (const Attempt& attempt : verdict_.attempts)
      text += fmt::format("\n  {}: {}", to_string(attempt.candidate), attempt.problem);
    return text;
  }

  const std::vector<Contender>& contenders_;
  const TunedCall& call_;
  TrialData data_;
  /// By expression.
  std::map<std::string, Code> code_;
  /// The contenders that nothing is known against.
  std::vector<std::size_t> running_;
  Verdict verdict_;
};

}  // namespace

Verdict hold_contest(const std::string& kernel, const std::vector<Contender>& contenders, const TunedCall& call,
                     const Context& context) {
  return Contest{contenders, call}.hold(kernel, context);
}

}  // namespace kiln::detail
