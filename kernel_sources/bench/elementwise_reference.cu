#include <kiln/types.cuh>

// The suites' three expressions, on contiguous copies.

template <int Expression, class Out, class X, class Y>
__global__ void compute(Out* out, const X* x, const Y* y, long long count) {
  const long long i = blockIdx.x * static_cast<long long>(blockDim.x) + threadIdx.x;
  if (i < count) out[i] = Expression == 0 ? x[i] + y[i] : Expression == 1 ? x[i] * x[i] : 2 * x[i] + y[i];
}
