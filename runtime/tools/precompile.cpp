#include <kiln/precompile.hpp>

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>

#include <kiln/device.hpp>

#include "cache/budget.hpp"
#include "cache/cached_compile.hpp"
#include "cache/choices.hpp"
#include "cache/layout.hpp"
#include "cache/lookup.hpp"
#include "core/cores.hpp"
#include "core/fail.hpp"
#include "core/file_lock.hpp"
#include "tools/manifest.hpp"
#include "tools/workers.hpp"

namespace kiln {
namespace {

using detail::fail;

constexpr int max_jobs = 1024;
enum Status : std::uint8_t { compiled, cached, failed };

/// The selected variants for each target, by number.
class Work {
 public:
  explicit Work(const Selection& selection) {
    if (selection.manifests.empty() && !selection.all_ops) fail("give a manifest, or --all-ops");
    for (const auto& manifest : selection.manifests) add(detail::read_manifest(manifest, selection.headers));
    if (selection.all_ops) add(detail::all_op_variants());
    choose_targets(selection.targets);
    if (size() > max_precompile_variants) {
      fail("{} variants for {} targets are {} in all; the limit is {}", variants_, targets_.size(), size(),
           max_precompile_variants);
    }
  }

  [[nodiscard]] std::uint64_t size() const { return variants_ * targets_.size(); }
  [[nodiscard]] const std::vector<Target>& targets() const { return targets_; }

  [[nodiscard]] std::pair<detail::Recipe, Target> operator[](std::uint64_t index) const {
    const Target& target = targets_[index / variants_];
    const auto& [first, group] = group_at(index);
    detail::Recipe recipe = group.recipe(index % variants_ - first);
    const Target chosen = recipe.target_on(target);
    return {std::move(recipe), chosen};
  }

  [[nodiscard]] std::string explain(std::uint64_t index, const CompileError& error) const {
    const detail::VariantGroup& group = group_at(index).second;
    if (!group.explain) return error.what();
    const auto [recipe, target] = (*this)[index];
    return fmt::format("{}: {}", target.name(), group.explain(recipe.expressions.front(), error).what());
  }

  [[nodiscard]] const std::vector<detail::RecordedChoice>& choices_beside(std::uint64_t index) const {
    return group_at(index).second.choices;
  }

 private:
  [[nodiscard]] const std::pair<const std::uint64_t, detail::VariantGroup>& group_at(std::uint64_t index) const {
    return *std::prev(groups_.upper_bound(index % variants_));
  }

  void add(std::vector<detail::VariantGroup> groups) {
    for (auto& group : groups) {
      if (group.count > 0) groups_.emplace(std::exchange(variants_, variants_ + group.count), std::move(group));
    }
  }

  void choose_targets(const std::vector<Target>& given) {
    std::set<Target> distinct{given.begin(), given.end()};
    for (int device = 0; given.empty() && device < device_count(); ++device)
      distinct.insert(device_info(device).target);
    if (distinct.empty()) fail("there is no GPU here to take the target from; give one, as in --arch sm_80,sm_90");
    targets_.assign(distinct.begin(), distinct.end());
  }

  /// By the number of their first variant.
  std::map<std::uint64_t, detail::VariantGroup> groups_;
  std::uint64_t variants_ = 0;
  std::vector<Target> targets_;
};

std::string describe(const detail::Recipe& recipe, const Target& target) {
  return fmt::format("{} from {} for {}", fmt::join(recipe.expressions, " and "), recipe.name, target.name());
}

/// What a worker last warned of: why its entry was not stored.
std::string last_warning;

/// Only the output folder counts, and nothing is evicted from it.
Settings worker_settings(const std::filesystem::path& folder) {
  const Settings chosen = settings();
  return {.cache_dir = folder,
          .cache_limits = {0, 0},
          .compile_wait = chosen.compile_wait,
          .nvrtc = chosen.nvrtc,
          .debug = chosen.debug,
          .on_warning = [](std::string_view warning) { last_warning = warning; }};
}

/// Each compile frees megabytes that the next one needs. Keeping them halves the page faults.
void keep_freed_memory() {
  ::mallopt(M_TRIM_THRESHOLD, 256 << 20);
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TOP_PAD, 16 << 20);
}

detail::JobResult compile_one(const Work& work, std::uint64_t index) try {
  const auto [recipe, target] = work[index];
  const Settings chosen = settings();
  const detail::Entry entry = detail::cached_compile(recipe, target, chosen);
  bool is_stored = !entry.binary.cache_file.empty();
  for (const auto& [tuned_on, choice] : work.choices_beside(index)) {
    if (recipe.expressions == std::vector{choice.variant} && target.serves(tuned_on))
      is_stored &= detail::ChoiceLookup{recipe, choice, target, chosen}.store(choice, entry);
  }
  if (!is_stored) return {failed, fmt::format("cannot store {}: {}", describe(recipe, target), last_warning)};
  return {entry.binary.from_cache ? cached : compiled, {}};
} catch (const CompileError& error) {
  return {failed, work.explain(index, error)};
} catch (const std::exception& error) {
  return {failed, error.what()};
}

std::filesystem::path create_output_folder(const std::filesystem::path& chosen) {
  std::filesystem::path folder = std::filesystem::absolute(chosen.empty() ? cache::folder() : chosen);
  detail::refuse_if_read_only(folder, settings());
  const bool is_default = (folder / "").lexically_normal() == detail::default_cache_folder() / "";
  try {
    // Any other that was named is for shipping, and others must be able to read it.
    if (chosen.empty() || is_default) detail::create_private_folder(folder);
    std::filesystem::create_directories(folder);
  } catch (const std::system_error& error) {
    fail("cannot create the cache {}: {}", folder.string(), error.code().message());
  }
  if (const auto reason = is_default ? detail::distrust_of(folder) : ""; !reason.empty()) fail("{}", reason);
  if (::access(folder.c_str(), W_OK) != 0)
    fail("cannot write to the cache {}: {}", folder.string(), std::strerror(errno));
  return folder;
}

}  // namespace

PrecompileReport precompile(const Selection& selection, const PrecompileOptions& options) {
  const Shard shard = options.shard;
  if (shard.count == 0 || shard.index > shard.count)
    fail("{}/{} is not a shard; give I/N, with I from 0 or 1 up to N", shard.index, shard.count);
  if (options.jobs < 0 || options.jobs > max_jobs) fail("jobs must be from 1 to {}, not {}", max_jobs, options.jobs);
  const Work work{selection};
  // Found once, here: a missing NVRTC is one error, and the workers inherit the answer.
  for (const Target& target : work.targets()) std::ignore = detail::Nvrtc::find(settings().nvrtc, target);

  const auto folder = create_output_folder(options.cache);
  const detail::FileLock no_evictions{folder / detail::precompile_lock_file, detail::FileLock::Mode::shared,
                                      std::chrono::minutes{1}, detail::FileLock::Afterwards::remove_file};
  const Settings for_workers = worker_settings(folder);
  const std::uint64_t first = shard.index % shard.count;
  const auto index_of = [&](std::uint64_t job) { return first + job * shard.count; };
  PrecompileReport report{.total = first < work.size() ? (work.size() - first - 1) / shard.count + 1 : 0};

  const auto finished = [&](std::uint64_t job, const detail::JobResult& result) {
    ++(result.status == compiled ? report.compiled : result.status == cached ? report.cached : report.failed);
    if (result.status == failed && options.on_failure) options.on_failure(result.text);
    if (result.status < 0 && options.on_failure) {
      const auto [recipe, target] = work[index_of(job)];
      options.on_failure(fmt::format("the compiler crashed on {}: {}", describe(recipe, target), result.text));
    }
    if (options.on_progress) options.on_progress(report);
  };
  detail::run_in_workers({.workers = options.jobs > 0 ? options.jobs : detail::usable_cores(),
                          .jobs = report.total,
                          .start =
                              [&] {
                                keep_freed_memory();
                                configure(for_workers);
                              },
                          .run = [&](std::uint64_t job) { return compile_one(work, index_of(job)); },
                          .finished = finished,
                          .should_stop = [&] { return options.stop != nullptr && *options.stop; }});
  return report;
}

std::vector<cache::Explanation> explain(const Selection& selection) {
  const Work work{selection};
  const Settings chosen = settings();
  std::vector<cache::Explanation> explanations;
  for (std::uint64_t index = 0; index < work.size(); ++index) {
    const auto [recipe, target] = work[index];
    explanations.push_back(
        {recipe.name, recipe.expressions, target.name(), detail::reasons_for_miss(recipe, target, chosen)});
  }
  return explanations;
}

}  // namespace kiln
