#pragma once

// What an expression can use beside NVRTC's own functions.

#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#define M_PI 3.14159265358979323846

template <class Output, class Value>
__device__ void kiln_assign(Output& output, Value value) {
  constexpr bool loses_fraction = static_cast<Value>(0.5) == 0.5 && static_cast<Output>(0.5) == 0;
  static_assert(!loses_fraction, "the expression is a float, but the output is an integer: cast it, or choose a dtype");
  output = value;
}
