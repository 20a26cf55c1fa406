#include "row_dots.cuh"

// y[k] = gate[k] * dot(W[k, :], x). The block at (x, y, z) is member x of team y, for group z of the batch.
//
// A block that kept its own open rows could have twice the mean. So all members of a team look at the same gates, one
// for each thread, number the open rows alike, and take them in turn.

namespace kiln::ops::gemv {

template <class T, int Width, int Group, int Rows, int Columns>
__global__ void __launch_bounds__(gated_threads, (gated_blocks[suits_tensor_cores<T, Width>][Group / 4]))
    gated(T* y, const T* gate, const T* x, const T* weight, const __grid_constant__ GatedPlan plan) {
  using Dots = RowDots<T, Width, Group, Columns>;
  constexpr int warps = gated_threads / warp_size;
  __shared__ int counts[warps];
  extern __shared__ int list[];
  float* gates = reinterpret_cast<float*>(list + plan.capacity);
  float* partial_sums = gates + plan.capacity * Group;
  const auto is_open = [&](float value) { return !(value <= plan.threshold); };
  const auto output = [&](int item, unsigned row) -> T& {
    return item_of<Group>(y, plan.y, item)[row * plan.y_stride];
  };

  const unsigned row =
      (threadIdx.x / team_turn_rows * gridDim.y + blockIdx.y) * team_turn_rows + threadIdx.x % team_turn_rows;
  const bool has_row = row < size_or<Rows>(plan.rows);
  follow_previous_kernel();
  float own_gates[Group];
  bool is_needed = false;
#pragma unroll
  for (int item = 0; item < Group; ++item) {
    own_gates[item] = item_of<Group>(gate, plan.gate, item)[(has_row ? row : 0) * plan.gate_stride];
    is_needed |= has_row & is_open(own_gates[item]);
  }
  const unsigned votes = __ballot_sync(whole_warp, is_needed);
  const auto over_members = [&](unsigned number) -> int { return number * plan.member_reciprocal >> 16; };
  const auto is_dealt_here = [&](unsigned number) { return number - over_members(number) * gridDim.x == blockIdx.x; };
  const unsigned columns = size_or<Columns>(plan.columns);
  // Sets memory to work while the rows are numbered.
  if (is_needed && set_below_lane(votes) < plan.early_rows && is_dealt_here(threadIdx.x)) {
    request_row(weight + row * plan.pitch, columns);
  }
  if (lane_index() == 0) counts[warp_index()] = __popc(votes);
  __syncthreads();
  const int count = lane_index() < warps ? counts[lane_index()] : 0;
  const int before = sum_over_warp(lane_index() < warp_index() ? count : 0);
  const int listed = over_members(sum_over_warp(count) + gridDim.x - 1 - blockIdx.x);
  // Closed rows are dealt out too, by warp, to be zeroed.
  const int number = is_needed ? before + set_below_lane(votes) : warp_index();
  const int slot = over_members(number);
  const bool is_own = has_row && is_dealt_here(number);
  if (is_own && is_needed) {
    list[slot] = row;
#pragma unroll
    for (int item = 0; item < Group; ++item) gates[slot * Group + item] = own_gates[item];
  }
  __syncthreads();
  if (is_own && !is_needed) {
#pragma unroll
    for (int item = 0; item < Group; ++item) output(item, row) = 0.0F;
  }

  const unsigned steps = max(1U, (columns + Dots::step_columns - 1) / Dots::step_columns);
  const unsigned segment_steps = (steps + max_segments - 1) / max_segments;
  const unsigned segments = (steps + segment_steps - 1) / segment_steps;
#pragma unroll 1
  for (unsigned task = warp_index(); task / segments * Dots::rows < listed; task += warps) {
    const int first = task / segments * Dots::rows;
    const int segment = task % segments;
    Dots dots;
#pragma unroll 1
    for (int step = 0; step < segment_steps; ++step) {
      const int own = (segment * segment_steps + step) * Dots::step_columns + Dots::lane_column();
      dots.add({weight, x, plan, list + first, listed - first, static_cast<int>(columns), own});
    }
    dots.finish([&](int index, int item, float sum) {
      if (first + index < listed) partial_sums[((first + index) * Group + item) * sums_pitch + segment] = sum;
    });
  }
  __syncthreads();

#pragma unroll 1
  for (unsigned index = threadIdx.x; index < listed * Group; index += gated_threads) {
    float sum = 0;
#pragma unroll
    for (int segment = 0; segment < max_segments; ++segment) {
      if (segment < segments) sum += partial_sums[index * sums_pitch + segment];
    }
    output(index % Group, list[index / Group]) = is_open(gates[index]) ? gates[index] * sum : 0.0F;
  }
}

}  // namespace kiln::ops::gemv
