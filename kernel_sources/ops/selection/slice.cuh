#pragma once

#include <kiln/types.cuh>

#include "plan.hpp"

// A slice's elements as keys: unsigned numbers in the same order, of which equal elements have the same.

namespace kiln::ops::selection {

template <int Bytes>
struct Unsigned;
template <>
struct Unsigned<1> {
  using Bits = unsigned char;
  using Key = unsigned;
};
template <>
struct Unsigned<2> {
  using Bits = unsigned short;
  using Key = unsigned;
};
template <>
struct Unsigned<4> {
  using Bits = unsigned;
  using Key = unsigned;
};
template <>
struct Unsigned<8> {
  using Bits = unsigned long long;
  using Key = unsigned long long;
};

/// 0 for integers.
template <class T>
inline constexpr unsigned long long infinity_bits = 0;
template <>
inline constexpr unsigned long long infinity_bits<float16> = 0x7c00;
template <>
inline constexpr unsigned long long infinity_bits<bfloat16> = 0x7f80;
template <>
inline constexpr unsigned long long infinity_bits<float> = 0x7f800000;
template <>
inline constexpr unsigned long long infinity_bits<double> = 0x7ff0000000000000;

template <class T>
struct Slice {
  using Bits = typename Unsigned<sizeof(T)>::Bits;
  using Key = typename Unsigned<sizeof(T)>::Key;

  static constexpr int key_bits = 8 * sizeof(T);
  /// That of every NaN.
  static constexpr Key last_key = static_cast<Bits>(-1);

  __device__ static Key key_of(Key bits) {
    constexpr Key sign = Key{1} << (key_bits - 1);
    if constexpr (infinity_bits<T> == 0) {
      return static_cast<T>(-1) < static_cast<T>(1) ? bits ^ sign : bits;
    } else if constexpr (sizeof(T) == 4) {
      // The sum makes -0 into +0, and each NaN into 0x7fffffff.
      const int plain = __float_as_int(__fadd_rn(__uint_as_float(bits), 0));
      return plain ^ (plain >> 31 | sign);
    } else {
      const Key magnitude = bits & (sign - 1);
      return magnitude > infinity_bits<T> ? last_key : bits < sign ? sign + magnitude : sign - magnitude;
    }
  }

  __device__ static bool is_nan(Key key) { return infinity_bits<T> != 0 && key == last_key; }

  __device__ static Key read(const char* address) { return __ldg(reinterpret_cast<const Bits*>(address)); }

  /// A number past the end gives the last slice again, so that idle threads need no branches.
  __device__ Slice(const Slices& slices, long long number)
      : exists{number < slices.count}, step{slices.step}, first{slices.x}, value{slices.values}, index{slices.indices} {
    number = min(number, slices.count - 1);
    const auto move = [&](const Strides& strides, long long steps) {
      first += steps * strides.x;
      value += steps * strides.values;
      index += steps * strides.indices;
    };
#pragma unroll 1
    for (int axis = 0; axis < slices.inner_axes; ++axis)
      move(slices.inner[axis].strides, divide(number, slices.inner[axis].divisor));
    move(slices.outer, number);
  }

  /// For a kernel's end, so that the outputs' addresses take no registers until then.
  __device__ static Slice anew(const Slices& slices, long long number) {
    asm volatile("" : "+l"(number));
    return {slices, number};
  }

  /// Takes elements at this spacing. After the `last` of them, it repeats that one.
  template <int Count>
  __device__ void load(Key (&bits)[Count], unsigned start, unsigned spacing, unsigned last) const {
    const char* from = first + start * step;
    long long jump = spacing * step;
    // Or else the compiler works out each address anew.
    asm("" : "+l"(from), "+l"(jump));
    if (jump >> 32 != 0) {
#pragma unroll
      for (unsigned i = 0; i < Count; ++i) {
        bits[i] = read(from);
        if (i < last) from += jump;
      }
      return;
    }
    // This takes one instruction for each address, not three.
    unsigned short_jump = jump;
    asm("" : "+r"(short_jump));
    take<unsigned long long>(bits, from, short_jump, last);
    // Or else the compiler may join the two ways before their loads, and hold every address at once.
    asm volatile("");
  }

  /// The same, from an address on and with a jump in bytes.
  template <class Jump, int Count>
  __device__ static void take(Key (&bits)[Count], const char* from, Jump jump, unsigned last) {
#pragma unroll
    for (unsigned i = 0; i < Count; ++i) bits[i] = read(from + min(i, last) * jump);
  }

  __device__ Key key_at(unsigned element) const { return key_of(read(first + element * step)); }

  /// The value is read again, since a key has lost the sign of a zero and the payload of a NaN.
  __device__ void choose(unsigned element) const {
    if (!exists) return;
    *reinterpret_cast<long long*>(index) = element;
    *reinterpret_cast<Bits*>(value) = read(first + element * step);
  }

  bool exists;
  long long step;
  const char* first;
  char* value;
  char* index;
};

/// A thread's place in a block that takes several slices, its columns. Neighbouring threads have neighbouring ones.
struct Seat {
  int log2_columns;
  unsigned threads;
  int columns = 1 << log2_columns;
  int column = threadIdx.x & (columns - 1);
  /// Among the `rows` threads of its slice.
  unsigned row = threadIdx.x >> log2_columns;
  unsigned rows = threads >> log2_columns;
  long long first_slice = static_cast<long long>(blockIdx.x) << log2_columns;
  long long slice = first_slice + column;
};

}  // namespace kiln::ops::selection
