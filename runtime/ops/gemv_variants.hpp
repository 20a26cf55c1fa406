#pragma once

#include <cstdint>
#include <vector>

#include <kiln/device.hpp>
#include <kiln/ops/catalog.hpp>

#include "launch/context.hpp"

// Which variants the two GEMV ops have. Each comes in a form for any shape, and one with a weight's shape compiled in
// that adds up in the same order.

namespace kiln::ops::gemv {

struct Job {
  DType dtype;
  std::int64_t rows;
  std::int64_t columns;
  int group;
  /// Elements to a load.
  int width;

  [[nodiscard]] bool suits_tensor_cores() const { return width > 1 && dtype != DType::float32; }

  /// How many rows each of these should ask L2 for, while a kernel works out who reads what.
  [[nodiscard]] int early_rows(std::int64_t requesters, const DeviceInfo& gpu) const;

  /// Models' sizes are round, and a process meets few of them. Other sizes would each cost a compile.
  [[nodiscard]] bool has_own_variant() const {
    return width > 1 && rows > 0 && columns > 0 && (rows | columns) % 64 == 0;
  }
};

/// The variant with the job's shape compiled in, or the one for any shape.
using VariantFor = const Variant&(const Job& job, bool is_exact);

/// The job's own variant if it has one, unless no cache holds that and it cannot be compiled.
[[nodiscard]] const Variant& best_variant(const auto& variant_for, const Job& job, const detail::Context& context) {
  if (job.has_own_variant()) {
    if (const Variant& own = variant_for(job, true); detail::is_available(own, context)) return own;
  }
  return variant_for(job, false);
}

/// With no shape chosen, it has the variants for any shape. Between them, `sample_columns` must reach them all.
[[nodiscard]] Op op_for(const char* name, VariantFor* variant_for, const std::vector<std::int64_t>& sample_columns);

}  // namespace kiln::ops::gemv
