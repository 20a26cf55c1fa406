#pragma once

// What a text can use beside NVRTC's own functions.

#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fffffff)
#define M_PI 3.14159265358979323846

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;

// For two types, as in max(x, 0).
template <class A, class B>
__device__ auto min(A a, B b) -> decltype(a + b) {
  return min(static_cast<decltype(a + b)>(a), static_cast<decltype(a + b)>(b));
}
template <class A, class B>
__device__ auto max(A a, B b) -> decltype(a + b) {
  return max(static_cast<decltype(a + b)>(a), static_cast<decltype(a + b)>(b));
}

template <class Output>
struct KilnOutput {
  Output& output;

  template <class Value>
  __device__ Output& operator=(Value value) const {
    constexpr bool loses_fraction = static_cast<decltype(+value)>(0.5) == 0.5 && static_cast<Output>(0.5) == 0;
    static_assert(!loses_fraction, "a float is assigned to an integer output: cast it, or choose a dtype");
    return output = value;
  }
};

/// Stands for an output where the text assigns to it.
template <class Output>
__device__ KilnOutput<Output> kiln_checked(Output& output) {
  return {output};
}
