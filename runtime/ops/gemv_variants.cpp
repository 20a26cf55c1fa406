#include "ops/gemv_variants.hpp"

#include <set>

#include "core/fail.hpp"
#include "ops/common.hpp"
#include "ops/gemv_operands.hpp"

namespace kiln::ops::gemv {
namespace {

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
  const auto add = [&](const Job& job) { variants.push_back(variant_for(job, job.has_own_variant())); };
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
  return detail::without_repeats(variants);
}

/// The shape is a kernel's last two arguments.
std::optional<Variant> variant_named(const char* op, VariantFor* variant_for, Choices choices,
                                     const std::string& expression) {
  const std::vector<int> integers = detail::integers_in(expression);
  if (integers.size() < 2) return std::nullopt;
  const auto [rows, columns] = std::pair{integers[integers.size() - 2], integers.back()};
  if (std::min(rows, columns) < 1 || std::max(rows, columns) > max_size) return std::nullopt;
  choices.integers.insert({{"rows", {rows}}, {"columns", {columns}}});
  const auto all = variants_for(op, variant_for, choices, {});
  const auto found = std::ranges::find(all, expression, &Variant::expression);
  return found != all.end() ? std::optional{*found} : std::nullopt;
}

}  // namespace

int Job::early_rows(std::int64_t requesters, const DeviceInfo& gpu) const {
  const std::int64_t row_bytes = columns * static_cast<std::int64_t>(size_of(dtype));
  // Short rows are not worth a request each, and a request has a limited size.
  if (row_bytes < 1024 || row_bytes > 500'000) return 0;
  // About what memory delivers meanwhile.
  const auto bytes = static_cast<std::int64_t>(gpu.l2_bytes / 7);
  return static_cast<int>(std::min<std::int64_t>((bytes / requesters + row_bytes / 2) / row_bytes, 8));
}

Op op_for(const char* name, VariantFor* variant_for, const std::vector<std::int64_t>& sample_columns) {
  return {name,
          {"rows", "columns", "batch"},
          {"dtype"},
          [=](const Choices& choices) { return variants_for(name, variant_for, choices, sample_columns); },
          [=](const Choices& choices, const std::string& expression) {
            return variant_named(name, variant_for, choices, expression);
          }};
}

}  // namespace kiln::ops::gemv
