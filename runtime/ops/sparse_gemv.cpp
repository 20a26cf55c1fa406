#include <kiln/ops/gemv.hpp>

#include <functional>

#include <kiln/settings.hpp>

#include "core/fail.hpp"
#include "core/immortal.hpp"
#include "embedded/ops/gemv/active_rows.cuh.hpp"
#include "embedded/ops/gemv/cluster_sum.cuh.hpp"
#include "embedded/ops/gemv/common.cuh.hpp"
#include "embedded/ops/gemv/plan.hpp.hpp"
#include "embedded/ops/gemv/tile_sums.cuh.hpp"
#include "embedded/ops/sparse_gemv.cu.hpp"
#include "launch/context.hpp"
#include "ops/common.hpp"
#include "ops/gemv_operands.hpp"
#include "ops/gemv_variants.hpp"

namespace kiln::ops {
namespace {

using namespace gemv;

constexpr const char* op = "sparse_gemv";

/// Variants are chosen for this many multiprocessors, so that they can be compiled with no GPU.
constexpr int usual_multiprocessors = 132;

struct Compiled {
  Kernel kernel = detail::op_program(op, embedded::ops_sparse_gemv_cu,
                                     {{"active_rows.cuh", std::string{embedded::ops_gemv_active_rows_cuh}},
                                      {"cluster_sum.cuh", std::string{embedded::ops_gemv_cluster_sum_cuh}},
                                      {"common.cuh", std::string{embedded::ops_gemv_common_cuh}},
                                      {"plan.hpp", std::string{embedded::ops_gemv_plan_hpp}},
                                      {"tile_sums.cuh", std::string{embedded::ops_gemv_tile_sums_cuh}}})
                      .kernel("kiln::ops::gemv::sparse");
  bool is_portable = settings().portable;
};

const Compiled& compiled() {
  static const detail::Immortal<Compiled> instance;
  return instance.value;
}

/// How a job is spread over blocks.
struct Tiling {
  explicit Tiling(const Job& job)
      : element_bytes{static_cast<int>(size_of(job.dtype))},
        tiles{ceil_div(job.columns * element_bytes, tile_bytes)},
        on_tensor_cores{job.group > 1 && job.suits_tensor_cores()} {
    const std::int64_t in_pairs = tiles * std::min<std::int64_t>(usual_multiprocessors / tiles, 2);
    if (job.group > 1 && !on_tensor_cores) {
      threads /= 2;
    } else if (4 * in_pairs >= 3 * std::int64_t{usual_multiprocessors}) {
      // One block to nearly each multiprocessor loads them all alike.
      threads = resident_threads * 7 / 8;
      resident /= 2;
      most_splits = 2;
    } else if (job.group == 1 && tiles > std::int64_t{resident} * usual_multiprocessors) {
      // A few blocks that had to wait for a place would finish alone.
      threads /= 2;
      resident *= 2;
    }
    const std::int64_t thread_rows = ceil_div(job.rows, std::int64_t{threads} * splits(usual_multiprocessors));
    const std::int64_t widest = job.group > 1 ? max_scan_width<true> : max_scan_width<false>;
    while (scan_width < std::min(thread_rows, widest)) scan_width *= 2;
  }

  /// The blocks that share a tile: as many as can all run at once.
  [[nodiscard]] int splits(int multiprocessors) const {
    const std::int64_t places = std::int64_t{resident} * multiprocessors;
    const std::int64_t most =
        std::max(std::min<std::int64_t>(places / tiles, 2), places * detail::clustered_percent / 100 / tiles);
    // Rows are listed as 16-bit numbers.
    return static_cast<int>(std::clamp<std::int64_t>(most, 1, std::min(most_splits, 65536 / (threads * scan_width))));
  }

  [[nodiscard]] const Variant& variant_for(const Job& job, bool is_exact) const {
    return compiled().kernel(job.dtype, job.width, job.group, threads, is_exact ? scan_width : 0,
                             is_exact ? job.rows : 0, is_exact ? job.columns : 0);
  }

  int element_bytes;
  std::int64_t tiles;
  bool on_tensor_cores;
  int threads = resident_threads / 2;
  /// Blocks on a multiprocessor.
  int resident = 2;
  int most_splits = max_cluster;
  int scan_width = min_scan_width;
};

const Variant& variant_for(const Job& job, bool is_exact) { return Tiling{job}.variant_for(job, is_exact); }

/// See SparsePlan::to_carry.
unsigned to_carry(DType dtype, float threshold) {
  const unsigned sign = dtype == DType::float32 ? 0x80000000 : 0x8000;
  // The bits of the least magnitude above the threshold.
  unsigned least = 0;
  if (threshold >= 0) {
    const auto bits = std::bit_cast<unsigned>(std::abs(threshold));
    least = (dtype == DType::float32 ? bits : bits >> 16) + 1;
    if (dtype == DType::float16) {
      const float16 nearest{std::abs(threshold)};
      least = std::bit_cast<std::uint16_t>(nearest) + (static_cast<float>(nearest) <= threshold ? 1U : 0U);
    }
  }
  return (sign - least) * (dtype == DType::float32 ? 1 : 0x10001);
}

void check_inputs(const Tensor& x, const Tensor& weight) {
  check_weight(op, weight);
  if (x.rank() > 0 && last_of(x.shape()) != weight.shape()[0] && last_of(x.shape()) == weight.shape()[1]) {
    detail::fail(
        "{}: x is {}, so weight must be [{}, N], not {}; one in nn.Linear's order is converted once by "
        "weight.t().contiguous()",
        op, to_string(x.shape()), last_of(x.shape()), to_string(weight.shape()));
  }
  check_vector(op, "x", x, weight, 0);
}

}  // namespace

void sparse_gemv(const Tensor& y, const Tensor& x, const Tensor& weight, float threshold, StreamHandle stream) {
  check_inputs(x, weight);
  check_vector(op, "y", y, weight, 1);
  check_same_batch(op, "y", y, "x", x);
  check_threshold(op, threshold);
  const int device = detail::check_operands(op, {{{"y", &y}}}, {{{"x", &x}, {"weight", &weight}}});
  if (y.size() == 0) return;

  const detail::ContextScope scope{stream, device};
  const DeviceInfo& gpu = device_info(scope.context().device);
  const bool is_hopper = gpu.target.capability() >= 90 && !compiled().is_portable;
  const int width = has_whole_vectors(weight, x) ? vector_width(weight.dtype()) : 1;
  Launch launch{&y, &x};
  do {
    const Job job{weight.dtype(), weight.shape()[0], weight.shape()[1], launch.group(), width};
    const Tiling tiling{job};
    const int splits = is_hopper ? tiling.splits(gpu.multiprocessors) : 1;
    const int threads = is_hopper ? tiling.threads : std::min(tiling.threads, max_portable_threads);
    const SparsePlan plan{.pitch = weight.strides()[0],
                          .to_carry = to_carry(job.dtype, threshold),
                          .early_rows = job.early_rows(tiling.tiles * splits, gpu),
                          .y_stride = last_of(y.strides()),
                          .rows = static_cast<int>(job.rows),
                          .columns = static_cast<int>(job.columns),
                          .scan_width = tiling.scan_width,
                          .x_stride = last_of(x.strides()),
                          .x = launch.items(x),
                          .y = launch.items(y)};
    const int sum_count = (tiling.on_tensor_cores ? max_group : job.group) * tile_bytes / tiling.element_bytes;
    const int shared_bytes = (splits - 1 + threads / warp_size) * sum_count * int{sizeof(float)} +
                             threads * tiling.scan_width * int{sizeof(std::uint16_t)};
    best_variant(std::bind_front(&Tiling::variant_for, &tiling), job, scope.context())
        .launch({.grid = {tiling.tiles, splits, launch.groups()},
                 .block = threads,
                 .shared_bytes = shared_bytes,
                 .stream = stream,
                 .cluster = {1, splits},
                 .programmatic = true},
                launch.data(y), launch.data(x), weight, plan);
  } while (launch.advance());
}

Extents sparse_gemv_shape(const Tensor& x, const Tensor& weight) {
  check_inputs(x, weight);
  Extents shape = x.shape();
  shape[x.rank() - 1] = weight.shape()[1];
  return shape;
}

Op sparse_gemv_op() {
  // A width for each of Tiling's sizes of block, whatever the dtype.
  return op_for(op, variant_for, {1, usual_multiprocessors / 2 * tile_bytes / 2 - 1, max_size - 1});
}

}  // namespace kiln::ops
