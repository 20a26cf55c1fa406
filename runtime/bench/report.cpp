#include "bench/report.hpp"

#include <algorithm>

#include <kiln/device.hpp>
#include <kiln/settings.hpp>

#include "core/fail.hpp"
#include "cuda/driver.hpp"
#include "cuda/nvrtc.hpp"

namespace kiln {

detail::RowIndex detail::index_rows(const bench::Report& report) {
  RowIndex index;
  for (const bench::Row& row : report.rows) {
    if (!index.emplace(RowKey{row.op, row.case_name, row.provider}, &row).second) {
      fail(R"(two rows have the op "{}", the case "{}" and the provider "{}")", row.op, row.case_name, row.provider);
    }
  }
  return index;
}

const bench::Row* detail::find_row(const RowIndex& index, const RowKey& key) {
  const auto found = index.find(key);
  return found != index.end() ? found->second : nullptr;
}

bool bench::Report::has_problems() const {
  return std::ranges::any_of(rows, [](const Row& row) { return !row.problem.empty(); });
}

bench::Labels bench::describe_machine() {
  Labels machine{{"kiln", KILN_VERSION}};
  if (const auto version = detail::driver_version()) machine["driver"] = "CUDA " + detail::to_string(*version);
  Target target = "sm_80";
  if (device_count() > 0) {
    const DeviceInfo& gpu = device_info();
    target = gpu.target;
    machine["gpu"] = gpu.name;
    machine["target"] = target.name();
  }
  try {
    machine["nvrtc"] = detail::to_string(detail::Nvrtc::find(settings().nvrtc, target).version());
  } catch (const UnavailableError&) {  // NOLINT(bugprone-empty-catch): precompiled kernels run without it
  }
  return machine;
}

}  // namespace kiln
