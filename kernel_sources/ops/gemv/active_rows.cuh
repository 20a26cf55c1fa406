#pragma once

#include "common.cuh"

// How sparse_gemv finds the rows that it needs.

namespace kiln::ops::gemv {

/// The activations of a block's group. They are compared as integers, a word at a time, and there NaN is the largest.
template <class T, int Width, int Group, int ScanWidth, int Rows>
struct Activations {
  static constexpr int in_word = 4 / sizeof(T);
  static constexpr unsigned signs = in_word == 1 ? 0x80000000 : 0x80008000;
  static constexpr int widest_scan = max_scan_width<(Group > 1)>;
  /// With more, the compilers for Blackwell run out of registers.
  static constexpr int items_at_once = __CUDA_ARCH__ >= 1000 ? 2 : Group;

  const T* data;
  const SparsePlan& plan;
  /// One bit for each item that counts.
  unsigned items;

  __device__ unsigned rows() const { return size_or<Rows>(plan.rows); }
  __device__ unsigned scan_width() const { return size_or<ScanWidth>(plan.scan_width); }
  __device__ const T* at(int item, unsigned row) const { return item_of<Group>(data, plan.x, item) + row * stride(); }
  __device__ long long stride() const { return Width > 1 ? 1 : plan.x_stride; }
  __device__ bool counts(int item) const { return Group == 1 || (items >> item & 1) != 0; }

  /// Has the sign bit of each active element set.
  __device__ unsigned carries(unsigned word) const { return (word & ~signs) + plan.to_carry; }
  __device__ bool is_active(Packet<T, 1> value) const {
    return (carries(value.words[0]) >> (8 * sizeof(T) - 1) & 1) != 0;
  }

  __device__ bool needs(unsigned row) const {
    bool is_needed = false;
#pragma unroll
    for (int item = 0; item < Group; ++item) is_needed |= is_active(Packet<T, 1>::load(at(item, row))) & counts(item);
    return is_needed;
  }

  /// Where needed_from() puts a row's bit.
  __device__ static constexpr int bit_of(int row) {
    return Width == 1 ? row : (row % in_word + 1) * (32 / in_word) - 1 - row / in_word;
  }

  /// A bit for each needed row among the scan_width() from `first` on.
  __device__ unsigned needed_from(unsigned first) const {
    unsigned needed = 0;
    if constexpr (Width == 1) {
#pragma unroll(max_group / Group)
      for (int i = 0; i < scan_width(); ++i) {
        if (needs(min(first + i, rows() - 1)) & (first + i < rows())) needed |= 1U << i;
      }
    } else {
#pragma unroll(Group > 2 ? 1 : widest_scan)
      for (int start = 0; start < widest_scan; start += Width) {
        if (start >= min_scan_width && start >= scan_width()) break;
        const unsigned wanted = first + start < rows() ? signs : 0;
        unsigned any[4] = {};
#pragma unroll items_at_once
        for (int item = 0; item < Group; ++item) {
          const auto packet = Packet<T, Width>::load(at(item, min(first + start, rows() - Width)));
#pragma unroll
          for (int i = 0; i < 4; ++i) any[i] |= carries(packet.words[i]) & (counts(item) ? wanted : 0);
        }
#pragma unroll
        for (int i = 0; i < 4; ++i) needed += any[i] >> (start / in_word + i);
      }
    }
    return needed;
  }
};

__device__ inline int sum_up_to_lane(int value) {
#pragma unroll
  for (int distance = 1; distance < warp_size; distance *= 2) {
    asm volatile(
        "{ .reg .pred exists; .reg .s32 below; shfl.sync.up.b32 below | exists, %0, %1, 0, -1;"
        "@exists add.s32 %0, %0, below; }"
        : "+r"(value)
        : "r"(distance));
  }
  return value;
}

/// A thread's stretch of the list. Each lane starts at another place in its own and wraps around, since lanes with
/// equal stretches would otherwise all write to the same few banks.
struct Stretch {
  unsigned begin;
  unsigned end;
  unsigned next;

  __device__ Stretch(unsigned short* first, unsigned count)
      : begin{shared_address(first)}, end{begin + 2 * count}, next{begin + 2 * (lane_index() * count / warp_size)} {}

  /// In assembly, since the compiler would work out `first_row` anew under each condition.
  __device__ void append_if(unsigned is_needed, unsigned first_row, int offset) {
    asm volatile(
        "{ .reg .pred needed; .reg .u32 row; setp.ne.u32 needed, %1, 0; add.u32 row, %2, %3;"
        "@needed st.shared.u16 [%0], row; @needed add.u32 %0, %0, 2; }"
        : "+r"(next)
        : "r"(is_needed), "r"(first_row), "r"(offset)
        : "memory");
    if (next == end) next = begin;
  }
};

/// Lists the block's share of the needed rows of the chunk at `start`, counted from there, and returns their number.
/// The blocks of a cluster take turns thread by thread, so that they share a bunch of needed rows.
template <int Threads, class Source>
__device__ unsigned list_rows(unsigned short* list, const Source& activations, unsigned start) {
  __shared__ int counts[warp_size];
  __shared__ int listed;
  const unsigned scan_width = activations.scan_width();
  const unsigned first = (threadIdx.x * gridDim.y + blockIdx.y) * scan_width;
  const auto has_rows = [&](unsigned warp) {
    return start + warp * warp_size * gridDim.y * scan_width < activations.rows();
  };
  const bool takes_part = has_rows(warp_index());
  unsigned needed = 0;
  int position = 0;
  if (takes_part) {
    needed = activations.needed_from(start + first);
    const int found = __popc(needed);
    const int up_to_lane = sum_up_to_lane(found);
    if (lane_index() == warp_size - 1) counts[warp_index()] = up_to_lane;
    position = up_to_lane - found;
  }
  __syncthreads();
  if (takes_part) {
    position += sum_over_warp(lane_index() < warp_index() ? counts[lane_index()] : 0);
    Stretch stretch{list + position, static_cast<unsigned>(__popc(needed))};
#pragma unroll
    for (int i = 0; i < Source::widest_scan; ++i) {
      if (i > 0 && i % min_scan_width == 0 && i >= scan_width) break;
      stretch.append_if(needed & 1U << Source::bit_of(i), first, i);
    }
    const bool is_last_warp = warp_index() == Threads / warp_size - 1 || !has_rows(warp_index() + 1);
    if (is_last_warp && lane_index() == warp_size - 1) listed = position + __popc(needed);
  }
  __syncthreads();
  return listed;
}

inline constexpr int requesting_warps = 3;

/// Picks about `wanted` of the needed rows that those warps have voted for, with no word between the warps: each
/// takes the others to have found as many. They are from the first, which L2 can hold until their turn. Among many they
/// are spaced out, since memory would rest while a run of them came from L2.
__device__ inline bool is_early(unsigned votes, int warp, int wanted) {
  const int all = __popc(votes) * requesting_warps;
  const int spacing = all > 6 * wanted ? 4 : all > 3 * wanted ? 2 : 1;
  const int number = warp * __popc(votes) + set_below_lane(votes);
  return (number & (spacing - 1)) == 0 && number < wanted * spacing;
}

/// Sets memory to work while the lists are made: the grid deals out the first rows, and each block asks L2 for the
/// whole of a few needed ones. The block's last warps do it, since they have the least to list.
template <int Threads, class T, class Source>
__device__ void request_early_rows(const T* weight, int columns, const Source& activations) {
  const unsigned warp = Threads / warp_size - 1 - warp_index();
  if (!is_hopper || warp >= requesting_warps) return;
  const unsigned row = ((warp * gridDim.x + blockIdx.x) * gridDim.y + blockIdx.y) * warp_size + lane_index();
  const int early_rows = activations.plan.early_rows;
  const bool is_needed = early_rows > 0 && row < activations.rows() && activations.needs(row);
  const unsigned votes = __ballot_sync(whole_warp, is_needed);
  if (is_needed && is_early(votes, warp, early_rows)) {
    request_row(weight + row * activations.plan.pitch, columns);
  }
}

}  // namespace kiln::ops::gemv
