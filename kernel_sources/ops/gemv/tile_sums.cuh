#pragma once

#include "common.cuh"

// A warp's sums of scaled rows over one tile of sparse_gemv, in two kinds with the same members.
//
// The lanes split into teams. A team reads one row at a time, and its members hold one item's activation each.

namespace kiln::ops::gemv {

/// Which sum of a tile a value is.
struct Place {
  unsigned item;
  unsigned column;
};

template <class T, int Width, int Group>
struct LaneSums {
  static constexpr int columns = tile_bytes / sizeof(T);
  static constexpr int members = Width == 1 ? warp_size : columns / Width;
  static constexpr int teams = warp_size / members;
  /// Packets that a lane loads from a row.
  static constexpr int packets = columns / (members * Width);
  static constexpr int held = Group * packets * Width;
  /// Rows that a team loads together.
  static constexpr int depth = held > 32 ? 2 : Width == 1 || Group > 1 ? 8 : 4;
  /// Values that a lane has after fold().
  static constexpr int folded = held / teams;
  static constexpr int resident = Group > 1 ? resident_threads / 2 : resident_threads;

  float values[held] = {};

  __device__ static unsigned team() { return lane_index() / members; }
  __device__ static unsigned member() { return lane_index() % members; }

  __device__ void add(const Packet<T, Width> (&weights)[depth][packets], const Packet<T, 1> (&scales)[depth]) {
#pragma unroll
    for (int row = 0; row < depth; ++row) {
#pragma unroll
      for (int item = 0; item < Group; ++item) {
        const float scale = Group == 1 ? scales[row][0] : __shfl_sync(whole_warp, scales[row][0], item, members);
#pragma unroll
        for (int i = 0; i < packets * Width; ++i) {
          float& value = values[item * packets * Width + i];
          value = fmaf(scale, weights[row][i / Width][i % Width], value);
        }
      }
    }
  }

  __device__ void fold() { fold_lanes<held, members>(values); }

  __device__ static Place place_of(unsigned lane, unsigned index) {
    const unsigned unfolded = lane / members * folded + index;
    const unsigned i = unfolded % (packets * Width);
    return {unfolded / (packets * Width), (i / Width * members + lane % members) * Width + i % Width};
  }
};

/// On tensor cores, the tile's columns are the rows of the product, and the items are its columns.
template <class T, int Width, int Group>
struct MatrixSums {
  static constexpr int columns = tile_bytes / sizeof(T);
  static constexpr int members = 8;
  static constexpr int teams = 4;
  static constexpr int packets = 1;
  static constexpr int depth = 4;
  static constexpr int folded = 16;
  static constexpr int resident = resident_threads;

  float values[folded] = {};

  __device__ static unsigned team() { return lane_index() % teams; }
  __device__ static unsigned member() { return lane_index() / teams; }

  __device__ void add(const Packet<T, Width> (&weights)[depth][packets], const Packet<T, 1> (&scales)[depth]) {
    constexpr unsigned low_halves = 0x5410;
    constexpr unsigned high_halves = 0x7632;
#pragma unroll
    for (int row = 0; row < depth; row += 2) {
      const unsigned both_scales = __byte_perm(scales[row].words[0], scales[row + 1].words[0], low_halves);
#pragma unroll
      for (int word = 0; word < 4; ++word) {
        const unsigned one = weights[row][0].words[word];
        const unsigned other = weights[row + 1][0].words[word];
        multiply_matrices<T>(values + 4 * word, __byte_perm(one, other, low_halves),
                             __byte_perm(one, other, high_halves), both_scales);
      }
    }
  }

  /// The tensor cores have summed over the teams.
  __device__ void fold() {}

  /// Items past the group's end are not wanted.
  __device__ static Place place_of(unsigned lane, unsigned index) {
    return {lane % teams * 2 + index % 2, lane / teams * Width + index / 2};
  }
};

/// Plain arithmetic keeps up with memory for one item, but not for a group.
template <class T, int Width, int Group, bool = (Group > 1 && suits_tensor_cores<T, Width>)>
struct TileSums : LaneSums<T, Width, Group> {};
template <class T, int Width, int Group>
struct TileSums<T, Width, Group, true> : MatrixSums<T, Width, Group> {};

}  // namespace kiln::ops::gemv
