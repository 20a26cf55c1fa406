// Untimed helpers that visit each element of a tensor, in row-major order of its indices.

#include <kiln/types.cuh>

#include "bench/strided.hpp"

namespace kiln::bench {

template <class T>
constexpr bool is_float = false;
template <>
constexpr bool is_float<float16> = true;
template <>
constexpr bool is_float<bfloat16> = true;
template <>
constexpr bool is_float<float> = true;
template <>
constexpr bool is_float<double> = true;

__device__ long long offset_of(long long index, const Strided& layout) {
  long long offset = 0;
  for (int axis = layout.rank - 1; axis > 0; --axis) {
    offset += index % layout.shape[axis] * layout.strides[axis];
    index /= layout.shape[axis];
  }
  return offset + index * layout.strides[0];
}

template <class Visit>
__device__ void for_each_index(long long count, Visit visit) {
  const long long threads = gridDim.x * static_cast<long long>(blockDim.x);
  for (long long index = blockIdx.x * blockDim.x + threadIdx.x; index < count; index += threads) visit(index);
}

// SplitMix64's output function.
__device__ unsigned long long scramble(unsigned long long bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

template <class T>
__global__ void fill_random(long long count, T* data, const __grid_constant__ Strided layout, unsigned long long seed,
                            double low, double high) {
  for_each_index(count, [&](long long index) {
    const double share = (scramble(scramble(seed) + (index + 1) * 0x9e3779b97f4a7c15) >> 11) * 0x1p-53;
    const double value = fmin(low + share * (high - low), nextafter(high, low));
    data[offset_of(index, layout)] = static_cast<T>(is_float<T> ? value : floor(value));
  });
}

template <class T>
__global__ void copy(long long count, T* data, const __grid_constant__ Strided layout, const T* source,
                     const __grid_constant__ Strided source_layout) {
  for_each_index(count,
                 [&](long long index) { data[offset_of(index, layout)] = source[offset_of(index, source_layout)]; });
}

template <class T>
__global__ void spoil(long long count, T* data, const __grid_constant__ Strided layout, const T* expected,
                      const __grid_constant__ Strided expected_layout) {
  for_each_index(count, [&](long long index) {
    const T right = expected[offset_of(index, expected_layout)];
    T& element = data[offset_of(index, layout)];
    if constexpr (is_float<T>) {
      element = right != right ? 0.0F : __int_as_float(0x7fffffff);
    } else if constexpr (static_cast<T>(2) == 1) {
      element = !right;
    } else {
      // Half of the type's range away, which no tolerance covers.
      element = right ^ static_cast<T>(1ULL << (8 * sizeof(T) - 1));
    }
  });
}

// Of the finite magnitudes, as the bits of a double, which are in the same order.
template <class T>
__global__ void find_largest(long long count, const T* data, const __grid_constant__ Strided layout,
                             unsigned long long* largest) {
  double own = 0;
  for_each_index(count, [&](long long index) {
    const double size = fabs(static_cast<double>(data[offset_of(index, layout)]));
    if (isfinite(size)) own = fmax(own, size);
  });
  const unsigned long long bits = __double_as_longlong(own);
  if (bits > *const_cast<volatile unsigned long long*>(largest)) atomicMax(largest, bits);
}

template <class T>
__device__ bool is_close(T actual, T expected, double relative, double absolute) {
  if (actual == expected || (actual != actual && expected != expected)) return true;
  double distance;
  if constexpr (is_float<T>) {
    distance = fabs(static_cast<double>(actual) - static_cast<double>(expected));
  } else {
    // In integers, since neighbours above 2^53 are the same double.
    const auto difference = static_cast<unsigned long long>(actual) - static_cast<unsigned long long>(expected);
    distance = actual > expected ? difference : -difference;
  }
  return isfinite(distance) && distance <= absolute + relative * fabs(static_cast<double>(expected));
}

// `found` holds the number of mismatches, then the least of their indices.
template <class T>
__global__ void find_mismatches(long long count, const T* actual, const __grid_constant__ Strided layout,
                                const T* expected, const __grid_constant__ Strided expected_layout, double relative,
                                double absolute, unsigned long long* found) {
  unsigned long long wrong = 0;
  for_each_index(count, [&](long long index) {
    if (is_close(actual[offset_of(index, layout)], expected[offset_of(index, expected_layout)], relative, absolute))
      return;
    if (wrong++ == 0) atomicMin(found + 1, index);
  });
  if (wrong > 0) atomicAdd(found, wrong);
}

}  // namespace kiln::bench
