#include "ops/gemv_variants.hpp"

#include <atomic>
#include <mutex>
#include <set>
#include <sstream>

#include <kiln/error.hpp>

#include "core/busy.hpp"
#include "core/fail.hpp"
#include "core/immortal.hpp"
#include "ops/common.hpp"
#include "ops/gemv_operands.hpp"

namespace kiln::ops::gemv {
namespace {

/// Variants that could not be had, so that the disk is searched for each only once.
class Missing {
 public:
  bool has(const Variant& variant) {
    if (is_empty_) return false;
    const detail::Lock lock{mutex_};
    return variants_.contains(&variant);
  }

  void add(const Variant& variant) {
    const detail::Lock lock{mutex_};
    variants_.insert(&variant);
    is_empty_ = false;
  }

 private:
  std::atomic<bool> is_empty_ = true;
  std::mutex mutex_;
  std::set<const Variant*> variants_;
};

std::vector<std::int64_t> chosen_sizes(const char* op, const Choices& choices, const char* parameter,
                                       std::vector<std::int64_t> otherwise) {
  const auto chosen = choices.integers.find(parameter);
  if (chosen == choices.integers.end()) return otherwise;
  for (const std::int64_t size : chosen->second) {
    if (size < 1 || size > max_size) detail::fail("{}: {} must be from 1 to {}, not {}", op, parameter, max_size, size);
  }
  return chosen->second;
}

std::set<int> chosen_groups(const char* op, const Choices& choices) {
  std::set<int> groups;
  for (const std::int64_t batch : chosen_sizes(op, choices, "batch", {1, 2, 4, max_group})) {
    groups.insert(group_for(batch));
    if (batch % max_group != 0) groups.insert(group_for(batch % max_group));
  }
  return groups;
}

std::vector<Variant> variants_for(const char* op, VariantFor* variant_for, const Choices& choices,
                                  const std::vector<std::int64_t>& sample_columns) {
  const auto all_rows = chosen_sizes(op, choices, "rows", {1});
  const auto all_columns = chosen_sizes(op, choices, "columns", sample_columns);
  std::vector<Variant> variants;
  std::set<const Variant*> seen;
  const auto add = [&](const Job& job) {
    const Variant& variant = variant_for(job, job.has_own_variant());
    if (seen.insert(&variant).second) variants.push_back(variant);
  };
  for (const DType dtype : detail::chosen_dtypes(op, choices, "dtype", dtypes)) {
    for (const int group : chosen_groups(op, choices)) {
      for (const std::int64_t rows : all_rows) {
        for (const std::int64_t columns : all_columns) {
          add({dtype, rows, columns, group, vector_width(dtype)});
          add({dtype, rows, columns, group, 1});
        }
      }
    }
  }
  return variants;
}

/// The shape is a kernel's last two arguments.
Choices shape_in(const std::string& expression) {
  const std::size_t comma = expression.rfind(',', expression.rfind(',') - 1);
  std::istringstream text{expression.substr(comma + 1)};
  text.imbue(std::locale::classic());
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  char separator = 0;
  text >> rows >> separator >> columns;
  if (std::min(rows, columns) < 1 || std::max(rows, columns) > max_size) return {};
  return {{{"rows", {rows}}, {"columns", {columns}}}};
}

}  // namespace

int Job::early_rows(std::int64_t blocks, const DeviceInfo& gpu) const {
  const std::int64_t row_bytes = columns * static_cast<std::int64_t>(size_of(dtype));
  // Short rows are not worth a request each, and a request has a limited size.
  if (row_bytes < 1024 || row_bytes > 500'000) return 0;
  // About what memory delivers meanwhile.
  const auto bytes = static_cast<std::int64_t>(gpu.l2_bytes / 7);
  return static_cast<int>(std::min<std::int64_t>((bytes / blocks + row_bytes / 2) / row_bytes, 8));
}

void launch_job(VariantFor* variant_for, const Job& job, const LaunchConfig& config,
                std::span<const Argument> arguments) {
  static detail::Immortal<Missing> missing;
  const Variant& first_choice = variant_for(job, job.has_own_variant());
  if (missing.value.has(first_choice)) return variant_for(job, false).launch_with(config, arguments);
  const auto fall_back = [&] {
    if (!job.has_own_variant()) throw;
    variant_for(job, false).launch_with(config, arguments);
    missing.value.add(first_choice);
  };
  try {
    first_choice.launch_with(config, arguments);
  } catch (const NotCachedError&) {
    fall_back();
  } catch (const UnavailableError&) {
    fall_back();
  }
}

Op op_for(const char* name, VariantFor* variant_for, const std::vector<std::int64_t>& sample_columns) {
  return {name,
          {"rows", "columns", "batch"},
          {"dtype"},
          [=](const Choices& choices) { return variants_for(name, variant_for, choices, sample_columns); },
          shape_in};
}

}  // namespace kiln::ops::gemv
