#include <kiln/types.cuh>

// One thread for each result, in double. blockIdx.y is the item.

template <class T>
__global__ void sparse_exactly(T* y, const T* x, const T* weight, long long rows, long long columns) {
  const long long column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= columns) return;
  double sum = 0;
  for (long long row = 0; row < rows; ++row) sum += double{x[blockIdx.y * rows + row]} * weight[row * columns + column];
  y[blockIdx.y * columns + column] = static_cast<float>(sum);
}

template <class T>
__global__ void gated_exactly(T* y, const T* gate, const T* x, const T* weight, long long rows, long long columns) {
  const long long row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  double sum = 0;
  for (long long column = 0; column < columns; ++column) {
    sum += double{x[blockIdx.y * columns + column]} * weight[row * columns + column];
  }
  y[blockIdx.y * rows + row] = static_cast<float>(sum * gate[blockIdx.y * rows + row]);
}
