#include <kiln/vector.cuh>

// out = h / sqrt(mean(h * h) + epsilon) * weight for each row h of x, or of x + residual. A line of the block's threads
// keeps one row in registers, so memory is read once. Rows are contiguous and a multiple of 16 bytes.
template <class T, int Dim, bool HasResidual, int Threads, int Rows>
__global__ void __launch_bounds__(Threads* Rows)
    rms_norm(T* out, const T* x, const T* residual, const T* weight, long long rows, float epsilon) {
  constexpr int width = 16 / sizeof(T);
  constexpr int steps = (Dim / width + Threads - 1) / Threads;
  static_assert(Dim % width == 0 && steps * width <= 128, "the row does not fit in registers");
  __builtin_assume(threadIdx.x < Threads);
  // Lines past the end repeat the last row, so that no branch comes between the loads.
  const long long row = min(static_cast<long long>(blockIdx.x) * Rows + threadIdx.y, rows - 1);
  // Otherwise the weights would start on their way from memory only once the sum is known.
  for (int column = threadIdx.x * width; blockIdx.x == 0 && column < Dim; column += Threads * width)
    asm volatile("prefetch.global.L2 [%0];" ::"l"(weight + column));
  float h[steps][width] = {};
  float squares = 0;
#pragma unroll
  for (int step = 0; step < steps; ++step) {
    const int column = (step * Threads + threadIdx.x) * width;
    if (column >= Dim) continue;
    const auto a = kiln::load_vector<width>(x + row * Dim + column);
    const auto b = HasResidual ? kiln::load_vector<width>(residual + row * Dim + column) : a;
    for (int i = 0; i < width; ++i) h[step][i] = HasResidual ? float(a[i]) + float(b[i]) : float(a[i]);
  }
  for (const auto& values : h)
    for (const float value : values) squares += value * value;
  for (int lanes = min(Threads, 32) / 2; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0U, squares, lanes);
  __shared__ float of_warps[Rows][(Threads + 31) / 32];
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.y][threadIdx.x / 32] = squares;
  __syncthreads();
  squares = 0;
  for (const float part : of_warps[threadIdx.y]) squares += part;
  const float scale = rsqrtf(squares / Dim + epsilon);
#pragma unroll
  for (int step = 0; step < steps; ++step) {
    const int column = (step * Threads + threadIdx.x) * width;
    if (column >= Dim) continue;
    auto result = kiln::load_vector<width>(weight + column);
    for (int i = 0; i < width; ++i) result[i] = h[step][i] * scale * float(result[i]);
    kiln::store_vector(out + row * Dim + column, result);
  }
}
