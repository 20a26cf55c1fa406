#pragma once

#include "slice.cuh"

// Short slices: a thread sorts one in its registers, with Batcher's odd-even merges.

namespace kiln::ops::selection {

/// Merges the sorted halves of those keys from `First` up to `End` that lie `Gap` apart.
template <int First, int End, int Gap, class Key>
__device__ void merge(Key* keys) {
  constexpr bool is_pair = First + 2 * Gap >= End;
  if constexpr (!is_pair) {
    merge<First, End, 2 * Gap>(keys);
    merge<First + Gap, End, 2 * Gap>(keys);
  }
#pragma unroll
  for (int i = is_pair ? First : First + Gap; i + Gap < End; i += 2 * Gap) {
    const Key lesser = min(keys[i], keys[i + Gap]);
    keys[i + Gap] = max(keys[i], keys[i + Gap]);
    keys[i] = lesser;
  }
}

template <int Count, class Key>
__device__ void sort(Key* keys) {
  if constexpr (Count > 1) {
    sort<Count / 2>(keys);
    sort<Count / 2>(keys + Count / 2);
    merge<0, Count, 1>(keys);
  }
}

/// keys[place], which would move them to local memory.
template <int Count, class Key>
__device__ Key pick(const Key* keys, unsigned place) {
  if constexpr (Count == 1) {
    return keys[0];
  } else {
    const Key lower = pick<Count / 2>(keys, place);
    const Key upper = pick<Count / 2>(keys + Count / 2, place);
    return (place & Count / 2) != 0 ? upper : lower;
  }
}

/// For up to `Count` elements, which is a power of two.
template <class T, int Count>
__global__ void __launch_bounds__(network_threads) network(const __grid_constant__ Slices slices) {
  using Key = typename Slice<T>::Key;
  const Slice<T> slice{slices, static_cast<long long>(blockIdx.x) * network_threads + threadIdx.x};
  Key keys[Count];
  Key sorted[Count];
  slice.take(keys, slice.first, slice.step, slices.length - 1);
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    keys[i] = slice.key_of(keys[i]);
    // The padding goes to the front.
    sorted[i] = i < slices.length ? keys[i] : 0;
  }
  sort<Count>(sorted);
  const bool nan_wins = slices.nan_wins && Slice<T>::is_nan(sorted[Count - 1]);
  const Key wanted = pick<Count>(sorted, nan_wins ? Count - 1 : slices.rank + Count - slices.length);
  unsigned element = Count - 1;
#pragma unroll
  for (int i = Count - 2; i >= 0; --i) element = keys[i] == wanted ? i : element;
  slice.choose(element);
}

}  // namespace kiln::ops::selection
