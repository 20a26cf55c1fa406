#include <kiln/ops/gemv.hpp>

#include "core/immortal.hpp"
#include "embedded/ops/gated_gemv.cu.hpp"
#include "embedded/ops/gemv/common.cuh.hpp"
#include "embedded/ops/gemv/plan.hpp.hpp"
#include "embedded/ops/gemv/row_dots.cuh.hpp"
#include "launch/context.hpp"
#include "ops/common.hpp"
#include "ops/gemv_operands.hpp"
#include "ops/gemv_variants.hpp"

namespace kiln::ops {
namespace {

using namespace gemv;

constexpr const char* op = "gated_gemv";

const Variant& variant_for(const Job& job, bool is_exact) {
  static const detail::Immortal<Kernel> kernel{
      detail::op_program(op, embedded::ops_gated_gemv_cu,
                         {{"common.cuh", std::string{embedded::ops_gemv_common_cuh}},
                          {"plan.hpp", std::string{embedded::ops_gemv_plan_hpp}},
                          {"row_dots.cuh", std::string{embedded::ops_gemv_row_dots_cuh}}})
          .kernel("kiln::ops::gemv::gated")};
  return kernel.value(job.dtype, job.width, job.group, is_exact ? job.rows : 0, is_exact ? job.columns : 0);
}

/// How the rows are spread over blocks.
struct Teams {
  Teams(const Job& job, int multiprocessors) {
    constexpr std::int64_t most_members = 12;
    const std::int64_t places =
        std::int64_t{multiprocessors} * gated_blocks[job.suits_tensor_cores() ? 1 : 0][job.group / 4];
    const std::int64_t row_bytes = (1 + job.group * (1 + sums_pitch)) * std::int64_t{sizeof(float)};
    // A team has a thread for each of its rows, and a block's sums fit in the shared memory of any GPU.
    const std::int64_t least = ceil_div(job.rows, gated_threads);
    members = std::clamp(places / least, ceil_div(gated_threads * row_bytes, 48'000), most_members);
    count = std::clamp(places / members, least, ceil_div(job.rows, team_turn_rows));
    capacity = ceil_div(ceil_div(job.rows, count * team_turn_rows) * team_turn_rows, members);
    shared_bytes = capacity * row_bytes;
  }

  std::int64_t count;
  std::int64_t members;
  std::int64_t capacity;
  std::int64_t shared_bytes;
};

}  // namespace

void gated_gemv(const Tensor& y, const Tensor& gate, const Tensor& x, const Tensor& weight, float threshold,
                StreamHandle stream) {
  check_weight(op, weight);
  check_vector(op, "gate", gate, weight, 0);
  check_vector(op, "x", x, weight, 1);
  check_vector(op, "y", y, weight, 0);
  check_same_batch(op, "x", x, "gate", gate);
  check_same_batch(op, "y", y, "gate", gate);
  check_threshold(op, threshold);
  const int device = detail::check_operands(op, {{{"y", &y}}}, {{{"gate", &gate}, {"x", &x}, {"weight", &weight}}});
  if (y.size() == 0) return;

  const detail::ContextScope scope{stream, device};
  const DeviceInfo& gpu = device_info(scope.context().device);
  const int width = has_whole_vectors(weight, x) ? vector_width(weight.dtype()) : 1;
  Launch launch{&y, &gate, &x};
  do {
    const Job job{weight.dtype(), weight.shape()[0], weight.shape()[1], launch.group(), width};
    const Teams teams{job, gpu.multiprocessors};
    const GatedPlan plan{.gate_stride = last_of(gate.strides()),
                         .threshold = threshold,
                         .rows = static_cast<int>(job.rows),
                         .pitch = weight.strides()[0],
                         .y_stride = last_of(y.strides()),
                         .capacity = static_cast<int>(teams.capacity),
                         .member_reciprocal = static_cast<unsigned>(ceil_div(65536, teams.members)),
                         .early_rows = job.early_rows(teams.count * ceil_div(job.rows, teams.count * warp_size), gpu),
                         .columns = static_cast<int>(job.columns),
                         .x_stride = last_of(x.strides()),
                         .gate = launch.items(gate),
                         .x = launch.items(x),
                         .y = launch.items(y)};
    best_variant(variant_for, job, scope.context())
        .launch({.grid = {teams.members, teams.count, launch.groups()},
                 .block = gated_threads,
                 .shared_bytes = teams.shared_bytes,
                 .stream = stream,
                 .programmatic = true},
                launch.data(y), launch.data(gate), launch.data(x), weight, plan);
  } while (launch.advance());
}

Op gated_gemv_op() { return op_for(op, variant_for, {1}); }

}  // namespace kiln::ops
