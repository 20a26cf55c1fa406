#pragma once

#include "slice.cuh"
#include "team.cuh"

// Slices that fit in a block's registers. A thread turns its 32 keys into planes: words that have one bit of each. The
// wanted key is then found from the top, two bits at a time, and a mask and a population count serve all 32.

namespace kiln::ops::selection {

__device__ inline unsigned population(unsigned bits) { return __popc(bits); }

/// The bits of `one` under the mask, and elsewhere those of `other`. The compiler would take two instructions.
__device__ inline unsigned blend(unsigned one, unsigned other, unsigned mask) {
  asm("lop3.b32 %0, %0, %1, %2, 0xe4;" : "+r"(one) : "r"(other), "r"(mask));
  return one;
}

/// Bit i of planes[b] becomes bit b of this byte of words[i].
__device__ inline void transpose(const unsigned (&words)[plane_keys], unsigned byte, unsigned (&planes)[8]) {
  const unsigned both_bytes = 0x40 + 0x11 * byte;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    planes[i] = __byte_perm(__byte_perm(words[i], words[i + 8], both_bytes),
                            __byte_perm(words[i + 16], words[i + 24], both_bytes), 0x5410);
  }
#pragma unroll
  for (int distance = 4; distance > 0; distance /= 2) {
    const unsigned low = ~0U / ((1 << distance) + 1);
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      if ((i & distance) != 0) continue;
      const unsigned one = planes[i];
      const unsigned other = planes[i + distance];
      planes[i] = blend(one, other << distance, low);
      planes[i + distance] = blend(one >> distance, other, low);
    }
  }
}

template <class T, int Log2Columns>
__global__ void __launch_bounds__(most_plane_threads(sizeof(T))) planes(const __grid_constant__ Slices slices) {
  using Key = typename Slice<T>::Key;
  __shared__ Totals totals[warp_size];
  Team<1 << Log2Columns> team{totals[threadIdx.x % warp_size], slices.threads > warp_size};
  const Seat seat{Log2Columns, slices.threads};
  const Slice<T> slice{slices, seat.slice};
  // There are no more rows than elements.
  const unsigned last = (slices.length - 1 - seat.row) / seat.rows;
  Key keys[plane_keys];
  slice.load(keys, seat.row, seat.rows, last);
  if (threadIdx.x < warp_size) team.totals = {};

  Key greatest_key = 0;
#pragma unroll
  for (Key& key : keys) greatest_key = max(greatest_key, key = slice.key_of(key));
  // The keys that start as the wanted one does: how many the slice has, and which of them this thread has.
  unsigned candidates = slices.length;
  unsigned own = ~0U >> (plane_keys - 1 - last);
  unsigned rank = slices.rank;
  const bool nan_wins = slices.nan_wins && Slice<T>::is_nan(greatest_key);
  if (__syncthreads_or(nan_wins) && team.sum({nan_wins, 0, 0}, 0).below_1 > 0) rank = slices.length - 1;

#pragma unroll
  for (int shift = Slice<T>::key_bits > 32 ? 32 : 0; shift >= 0; shift -= 32) {
    unsigned words[plane_keys];
#pragma unroll
    for (int i = 0; i < plane_keys; ++i) words[i] = keys[i] >> shift;
    // Each warp has all of the block's slices, so they all stop together.
#pragma unroll 1
    for (int byte = min(int{sizeof(T)}, 4) - 1; byte >= 0 && __any_sync(whole_warp, candidates > 1); --byte) {
      unsigned planes[8];
      transpose(words, byte, planes);
      bool is_open = true;
#pragma unroll
      for (int pair = 3; pair >= 0; --pair) {
        if (pair == 1) is_open = __any_sync(whole_warp, candidates > 1);
        if (!is_open) continue;
        const unsigned high = planes[2 * pair + 1];
        const unsigned low = planes[2 * pair];
        const auto [below_1, below_2, below_3] = team.sum(
            {population(own & ~high & ~low), population(own & ~high), population(own & ~(high & low))}, pair % 2);
        const bool has_high = rank >= below_2;
        const unsigned middle = has_high ? below_3 : below_1;
        const bool has_low = rank >= middle;
        const unsigned below = has_low ? middle : has_high ? below_2 : 0;
        const unsigned through = !has_low ? middle : has_high ? candidates : below_2;
        own &= (has_high ? high : ~high) & (has_low ? low : ~low);
        rank -= below;
        candidates = through - below;
      }
    }
  }
  const unsigned element = own != 0 ? (__ffs(own) - 1) * seat.rows + seat.row : ~0U;
  if (team.greatest(~element) == ~element) Slice<T>::anew(slices, seat.slice).choose(element);
}

}  // namespace kiln::ops::selection
