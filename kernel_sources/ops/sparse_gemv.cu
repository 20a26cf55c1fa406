#include "active_rows.cuh"
#include "cluster_sum.cuh"
#include "tile_sums.cuh"

// y = x W. The block at (x, y, z) sums tile x of the columns, over share y of the rows, for group z of the batch.

namespace kiln::ops::gemv {

template <class T, int Width, int Group, int Threads>
struct Tile {
  using Sums = TileSums<T, Width, Group>;
  static constexpr int warps = Threads / warp_size;
  static constexpr int sum_count = Sums::folded * warp_size;

  const T* weight;
  int columns;
  unsigned short* list;
  /// sum_count for each warp.
  float* partial_sums;

  __device__ static int first_column() { return blockIdx.x * Sums::columns; }

  template <class Source>
  __device__ void add_chunk(Sums& sums, const Source& activations, unsigned start) const {
    const long long pitch = activations.plan.pitch;
    const T* first_scale = activations.at(Sums::member() % Group, start);
    // Lanes past the last column repeat it, and their sums are dropped.
    const int column = min(first_column() + Sums::member() * Width, columns - Width);
    const T* first_weight = weight + start * pitch + column;
    // Or else the compiler takes these sums apart, and redoes them for each row.
    asm volatile("" : "+l"(first_scale), "+l"(first_weight));
    const int listed = list_rows<Threads>(list, activations, start);

    constexpr int step_rows = Sums::teams * Sums::depth;
#pragma unroll 1
    for (int position = warp_index() * step_rows; position < listed; position += warps * step_rows) {
      const int own = position + Sums::team() * Sums::depth;
      const auto rows = load_vector<Sums::depth>(list + own);
      Packet<T, Width> weights[Sums::depth][Sums::packets];
      Packet<T, 1> scales[Sums::depth];
#pragma unroll
      for (int n = 0; n < Sums::depth; ++n) {
        const T* packet = in_row<Width>(first_weight, rows[n], pitch);
        const T* scale = first_scale + rows[n] * activations.stride();
#pragma unroll
        for (int i = 0; i < Sums::packets; ++i) {
          const int apart = i * Sums::members * Width;
          if (own + n < listed && (i == 0 || column + apart < columns))
            weights[n][i] = Packet<T, Width>::load_once(packet + apart);
        }
        if (own + n < listed) scales[n] = Packet<T, 1>::load(scale);
      }
#pragma unroll
      for (Packet<T, 1>& scale : scales) {
        if (Group > 1 && !activations.is_active(scale)) scale = {};
      }
      sums.add(weights, scales);
    }
  }

  /// Leaves each warp's sums in partial_sums.
  template <class Source>
  __device__ void sum_by_warps(const Source& activations) const {
    const unsigned block_rows = Threads * activations.scan_width();
    Sums sums;
#pragma unroll 1
    for (unsigned start = 0; start < activations.rows(); start += block_rows * gridDim.y) {
      add_chunk(sums, activations, start);
      // Spares the loop where the rows are compiled in.
      if (activations.rows() <= block_rows) break;
    }
    sums.fold();
#pragma unroll
    for (int i = 0; i < Sums::folded; ++i)
      partial_sums[warp_index() * sum_count + i * warp_size + lane_index()] = sums.values[i];
    __syncthreads();
  }

  __device__ float sum_of_warps(int index) const {
    float sums[4] = {};
#pragma unroll
    for (int warp = 0; warp < warps; ++warp) sums[warp % 4] += partial_sums[warp * sum_count + index];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  __device__ static Place place_of(unsigned index) { return Sums::place_of(index % warp_size, index / warp_size); }
};

template <class T, int Width, int Group, int WantedThreads, int ScanWidth, int Rows, int Columns>
__global__ void __launch_bounds__((threads_on<is_hopper, WantedThreads>),
                                  (TileSums<T, Width, Group>::resident / threads_on<is_hopper, WantedThreads>))
    sparse(T* y, const T* x, const T* weight, const __grid_constant__ SparsePlan plan) {
  constexpr int threads = threads_on<is_hopper, WantedThreads>;
  using Work = Tile<T, Width, Group, threads>;
  constexpr int sum_count = Work::sum_count;
  Activations<T, Width, Group, ScanWidth, Rows> activations{x, plan, ~0U};
  extern __shared__ __align__(vector_bytes) float partial_sums[];
  auto* list = reinterpret_cast<unsigned short*>(partial_sums + Work::warps * sum_count);
  const ClusterSum<sum_count> cluster{reinterpret_cast<float*>(list + threads * activations.scan_width())};
  const Work tile{weight, size_or<Columns>(plan.columns), list, partial_sums};

  follow_previous_kernel();
  request_early_rows<threads>(weight, tile.columns, activations);
  cluster.open();

  // In a row that only others need, an item multiplies by zero, which makes NaN of a weight that is not finite.
  // So after a NaN, each item is summed again from its own rows alone.
  constexpr int thread_sums = (sum_count + threads - 1) / threads;
  float sums[thread_sums] = {};
#pragma unroll 1
  for (int alone = -1; alone < Group; activations.items = 1U << ++alone) {
    tile.sum_by_warps(activations);
    bool has_nan = false;
#pragma unroll
    for (int i = 0; i < thread_sums; ++i) {
      const unsigned index = i * threads + threadIdx.x;
      if (index >= sum_count || !activations.counts(Work::place_of(index).item)) continue;
      sums[i] = tile.sum_of_warps(index);
      has_nan |= isnan(sums[i]);
    }
    if (Group == 1 || (__syncthreads_or(has_nan) == 0 && alone < 0)) break;
  }

  if (threadIdx.x >= sum_count) return;
  cluster.await_opening();
#pragma unroll
  for (int i = 0; i < thread_sums; ++i) {
    const unsigned index = i * threads + threadIdx.x;
    if (index >= sum_count) return;
    if (blockIdx.y != 0) {
      cluster.post(index, sums[i]);
      continue;
    }
    const auto [item, offset] = Work::place_of(index);
    const int column = Work::first_column() + offset;
    T* result = item_of<Group>(y, plan.y, item % Group) + column * plan.y_stride;
    const float total = cluster.total(index, sums[i]);
    if (item < Group && column < tile.columns) *result = total;
  }
}

}  // namespace kiln::ops::gemv
