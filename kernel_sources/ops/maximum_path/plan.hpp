#pragma once

#include "ops/hardware.hpp"

// What the host tells the kernel, and what it hears back. Both compilers read this file.

namespace kiln::ops::alignment {

/// A block searches one strip of an item's tokens, a tile of frames at a time.
inline constexpr int strip_tokens = 128;
inline constexpr int tile_frames = 32;
inline constexpr int block_size = 512;
inline constexpr int shared_bytes = 37'632;

/// Of an item. Users see these numbers.
enum Status : unsigned char { valid = 0, more_tokens_than_frames = 1, length_out_of_range = 2, hole_in_mask = 3 };

/// What the edges and counters of the scratch hold before a launch. Arithmetic never makes this NaN.
inline constexpr unsigned char unset_byte = 0xff;

/// A mask, or a tensor of lengths. It has no element_bytes if there is none. Strides count elements.
struct LengthSource {
  const void* data;
  long long item_stride;
  int element_bytes;
  /// A length with its sign set is out of range. In a mask of floats, the sign is ignored.
  bool has_sign;
};

/// Strides count bytes.
struct Output {
  char* data;
  long long item_stride;
  long long token_stride;
  long long frame_stride;
  /// The bits of a 1 in a path.
  unsigned long long one;
  /// Of an item, if its elements start at its address and leave no gaps. Otherwise 0.
  long long dense_bytes;
  /// How much of that each block clears: whole lines.
  long long share_bytes;
  int element_bytes;
  /// Then it has one element for each token.
  bool is_durations;
};

/// The lengths are for the error's text.
struct Verdict {
  long long tokens;
  long long frames;
  Status status;
};

struct Plan {
  long long item_stride;
  long long token_stride;
  long long frame_stride;
  int items;
  int tokens;
  int frames;
  int strips;
  int tiles;
  int token_pitch;
  LengthSource mask;
  long long mask_token_stride;
  long long mask_frame_stride;
  Output output;

  /// [item][tile][token_pitch], with the tile's first frame in the top bit: whether the token starts at that frame.
  unsigned* decisions;
  /// [item][strips - 1][tiles * tile_frames]: the sums of each strip's last token.
  float* edges;
  /// The blocks that have started, then for each item those that have finished.
  unsigned* counters;

  /// Either this, or the next two.
  int* statuses;
  long long status_stride;
  Verdict* verdicts;
  /// In the host's memory.
  unsigned* any_invalid;

  LengthSource text_lengths;
  LengthSource frame_lengths;
};

}  // namespace kiln::ops::alignment
