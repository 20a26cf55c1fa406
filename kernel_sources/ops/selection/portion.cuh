#pragma once

#include "slice.cuh"

namespace kiln::ops::selection {

/// A thread's elements of a long slice. It reads them in rounds, and keeps the latest for the next sweep.
template <class T>
struct Portion {
  using Key = typename Slice<T>::Key;
#if __CUDA_ARCH__ == 900 && !defined(KILN_PORTABLE)
  static constexpr unsigned loads = round_bytes / sizeof(Key);
#else
  // More would spill.
  static constexpr unsigned loads = round_bytes / sizeof(Key) / 2;
#endif

  /// Takes a seat's part of `size` elements from `begin` on, and asks for the round at one end.
  __device__ Portion(const Slice<T>& slice, const Seat& seat, unsigned begin, unsigned size, bool from_end)
      : slice{slice},
        start{begin + seat.row},
        spacing{seat.rows},
        count{slice.exists && seat.row < size ? (size - 1 - seat.row) / seat.rows + 1 : 0} {
    if (count > 0) request(from_end ? (count - 1) / loads * loads : 0);
  }

  /// Turns what was asked for into keys.
  __device__ void receive() {
#pragma unroll
    for (unsigned i = 0; i < loads; ++i) keys[i] = slice.key_of(keys[i]);
  }

  /// Calls `visit` for each round. Unless it must go forwards, a sweep starts with what the caches still have.
  template <bool Forwards, class Visit>
  __device__ void sweep(const Visit& visit) {
    const bool is_forwards = Forwards || held == 0;
#pragma unroll 1
    for (unsigned next = is_forwards ? 0 : held; next < count; next += is_forwards ? loads : -loads) {
      if (next != held) {
        request(next);
        receive();
      }
      visit();
    }
  }

  /// Of the round's keys. The others repeat the last of these.
  __device__ unsigned distinct() const { return min(count - held, loads); }
  __device__ unsigned element(unsigned key) const { return start + (held + key) * spacing; }

  const Slice<T>& slice;
  unsigned start;
  unsigned spacing;
  unsigned count;
  /// How many elements come before the round in `keys`.
  unsigned held = 0;
  Key keys[loads];

 private:
  __device__ void request(unsigned before) {
    held = before;
    slice.load(keys, element(0), spacing, count - 1 - held);
  }
};

}  // namespace kiln::ops::selection
