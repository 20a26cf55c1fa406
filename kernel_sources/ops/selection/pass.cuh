#pragma once

#include "ops/warp.cuh"
#include "portion.cuh"

// A pass counts the next digit of the keys that start as the wanted one does, and finds the wanted one's.

namespace kiln::ops::selection {

/// The lane within whose count the rank lies. The rank loses the counts before that.
__device__ inline int lane_of_rank(unsigned count, unsigned& rank) {
  unsigned through = count;
#pragma unroll
  for (int distance = 1; distance < warp_size; distance *= 2) {
    const unsigned lower = __shfl_up_sync(whole_warp, through, distance);
    through += threadIdx.x % warp_size >= distance ? lower : 0;
  }
  const int lane = __popc(__ballot_sync(whole_warp, through <= rank));
  rank -= __shfl_sync(whole_warp, through - count, lane);
  return lane;
}

template <class T>
struct Pass {
  using Key = typename Slice<T>::Key;
  using Found = Table<sizeof(T)>;
  static constexpr int digit_bits = digits_of(sizeof(T)).bits;
  static constexpr int passes = digits_of(sizeof(T)).passes;
  static constexpr int last_bits = Slice<T>::key_bits - (passes - 1) * digit_bits;
  static constexpr int first_indices = Found::words / 2;
  /// Keys this long would take many passes over digits that they all share.
  static constexpr bool skips_digits = sizeof(T) == 8;

  int number;

  __device__ bool is_last() const { return number == passes - 1; }
  __device__ unsigned digits() const { return 1 << (is_last() ? last_bits : digit_bits); }
  __device__ int shift() const { return is_last() ? 0 : Slice<T>::key_bits - (number + 1) * digit_bits; }
  /// For keys that are out of the running, this is digits() or more.
  __device__ Key digit_of(Key key, Key known) const { return key >> shift() ^ (known >> shift() & ~Key{digits() - 1}); }

  /// For any pass but the last, so its digits are constants. In the first, all keys are in the running.
  template <bool IsFirst>
  __device__ void count(Found& table, Portion<T>& portion, Key known, int columns) const {
    constexpr Key digits = 1 << digit_bits;
    const int shift = Slice<T>::key_bits - (IsFirst ? 1 : number + 1) * digit_bits;
    const Key prefix = known >> shift & ~(digits - 1);
    Key greatest = 0;
    Key set = 0;
    Key clear = 0;
    portion.template sweep<false>([&] {
      Key place;
#pragma unroll
      for (unsigned i = 0; i < Portion<T>::loads; ++i) {
        const Key key = portion.keys[i];
        // A branch would cost more than counting the others in a spare place.
        place = IsFirst ? key >> shift : min(key >> shift ^ prefix, digits);
        atomicAdd(&table.counts[place], 1);
        greatest = max(greatest, key);
        set |= place < digits ? key : 0;
        clear |= place < digits ? ~key : 0;
      }
      if (portion.distinct() < Portion<T>::loads)
        atomicSub(&table.counts[place], Portion<T>::loads - portion.distinct());
    });
    if (IsFirst && Slice<T>::is_nan(greatest)) atomicOr(&table.flags[Found::has_nan], 1);
    if constexpr (skips_digits) {
      add_bits(&table.flags[Found::set_bits], set, columns);
      add_bits(&table.flags[Found::clear_bits], clear, columns);
    }
  }

  /// Goes forwards, to meet the first indices early.
  __device__ static void count_last(Found& table, Portion<T>& portion, Key known) {
    portion.template sweep<true>([&] {
      unsigned complement = ~portion.element(0);
#pragma unroll
      for (unsigned i = 0; i < Portion<T>::loads; ++i, complement -= portion.spacing) {
        // Or else the compiler keeps each multiple of the spacing in a register.
        asm("" : "+r"(complement));
        const Key digit = Pass{passes - 1}.digit_of(portion.keys[i], known);
        if (digit >= 1 << last_bits || i >= portion.distinct()) continue;
        atomicAdd(&table.counts[digit], 1);
        unsigned* first = &table.counts[first_indices + digit];
        if (complement > *static_cast<volatile unsigned*>(first)) atomicMax(first, complement);
      }
    });
  }

  /// For a whole warp, of which each lane takes a group.
  __device__ void sum_groups(Found& table) const {
    constexpr int vectors = group_digits / 4;
    const unsigned lane = threadIdx.x % warp_size;
    if (lane * group_digits >= digits()) return;
    const auto* group = reinterpret_cast<const uint4*>(&table.counts[lane * group_digits]);
    unsigned sum = 0;
#pragma unroll 4
    for (unsigned i = 0; i < vectors; ++i) {
      // Each lane starts on another bank.
      const auto [first, second, third, fourth] = group[i ^ lane % vectors];
      sum += first + second + third + fourth;
    }
    table.group_counts[lane] = sum;
  }

  /// A whole warp finds the digit within whose count the rank lies.
  template <class Crew>
  __device__ void advance(Progress& progress, const Found& own, const Crew& crew, const Slices& slices) const {
    const int lane = threadIdx.x % warp_size;
    unsigned group_count = 0;
    unsigned has_nan = 0;
    crew.gather(own, [&](const Found& table) {
      group_count += table.group_counts[lane];
      if constexpr (infinity_bits<T> != 0) has_nan |= table.flags[Found::has_nan];
    });
    unsigned rank = number > 0 ? progress.rank : has_nan != 0 && slices.nan_wins ? slices.length - 1 : slices.rank;
    unsigned digit = lane_of_rank(group_count, rank) * group_digits + 2 * lane;
    uint2 pair{};
    crew.gather(own, [&](const Found& table) {
      const auto [even, odd] = *reinterpret_cast<const uint2*>(&table.counts[digit]);
      pair = {pair.x + even, pair.y + odd};
    });
    Key set = 0;
    Key clear = 0;
    if constexpr (skips_digits) {
      crew.gather(own, [&](const Found& table) {
        set |= *reinterpret_cast<const Key*>(&table.flags[Found::set_bits]);
        clear |= *reinterpret_cast<const Key*>(&table.flags[Found::clear_bits]);
      });
    }
    const Key known = number > 0 ? progress.known : 0;
    const bool is_chosen = lane_of_rank(pair.x + pair.y, rank) == lane;
    __syncwarp();
    if (!is_chosen) return;
    const bool is_odd = rank >= pair.x;
    progress = {.known = known | (set & ~clear) | Key{digit + is_odd} << shift(),
                .open = ~(set ^ clear),
                .candidates = is_odd ? pair.y : pair.x,
                .rank = is_odd ? rank - pair.x : rank};
  }

 private:
  __device__ static void add_bits(unsigned* words, unsigned long long bits, int columns) {
#pragma unroll 1
    for (int distance = columns; distance < warp_size; distance *= 2)
      bits |= __shfl_xor_sync(whole_warp, bits, distance);
    if (threadIdx.x % warp_size >= columns) return;
    atomicOr(&words[0], bits);
    atomicOr(&words[1], bits >> 32);
  }
};

}  // namespace kiln::ops::selection
