#pragma once

#include "ops/hardware.hpp"

// What the host and the two GEMV kernels agree on. Both compilers read this file.

namespace kiln::ops::gemv {

inline constexpr int vector_bytes = 16;

/// Items of a batch that share one reading of the weight.
inline constexpr int max_group = 8;

/// Where the items of one operand start, in elements. A group that is not full repeats its last item.
struct Items {
  long long offsets[max_group];  // NOLINT(modernize-avoid-c-arrays): NVRTC has no <array>
  /// From one blockIdx.z to the next.
  long long group_stride;
};

// sparse_gemv: a block sums one tile of columns over its share of the rows.

/// The threads that fit on a multiprocessor, or half as many where each holds the sums of a whole group.
inline constexpr int resident_threads = 1024;
/// A cache line of each row.
inline constexpr int tile_bytes = 128;
// The activations that a thread looks at together: a power of two between these.
inline constexpr int min_scan_width = 8;
template <bool IsGroup>
inline constexpr int max_scan_width = IsGroup ? 16 : 32;

/// Before Hopper, a larger block could lack the registers or the shared memory.
inline constexpr int max_portable_threads = resident_threads / 2;
template <bool IsHopper, int Wanted>
inline constexpr int threads_on = IsHopper || Wanted < max_portable_threads ? Wanted : max_portable_threads;

/// What a single item needs comes first, since each further cache line of parameters delays a kernel's start.
struct SparsePlan {
  long long pitch;
  /// Added to the bits of a word of magnitudes, it carries into the sign of those above the threshold.
  unsigned to_carry;
  /// Active rows that each block asks L2 for at its start.
  int early_rows;
  long long y_stride;
  int rows;
  int columns;
  int scan_width;
  long long x_stride;
  Items x;
  Items y;
};

// gated_gemv: the blocks of a team look at the same gates, and deal out the open rows.

inline constexpr int gated_threads = 256;
/// The blocks that fit on a multiprocessor, by whether tensor cores suit and by Group / 4: sums take registers.
inline constexpr int gated_blocks[2][3] = {{4, 3, 2}, {4, 3, 3}};  // NOLINT(modernize-avoid-c-arrays)
/// Teams take turns by this many rows, so that they share a bunch of open ones.
inline constexpr int team_turn_rows = 16;
/// The parts that a row is cut into at most, each for one warp.
inline constexpr int max_segments = 8;
/// Between the segments' sums for one result and the next: odd, against bank conflicts.
inline constexpr int sums_pitch = max_segments + 1;

struct GatedPlan {
  long long gate_stride;
  float threshold;
  int rows;
  long long pitch;
  long long y_stride;
  /// The most rows that a block can be dealt.
  int capacity;
  /// 2^16 over the members of a team, rounded up.
  unsigned member_reciprocal;
  /// Open rows that a team asks L2 for at its start, of each warp's worth of gates.
  int early_rows;
  int columns;
  long long x_stride;
  Items gate;
  Items x;
  Items y;
};

}  // namespace kiln::ops::gemv
