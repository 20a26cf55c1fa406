#pragma once

#include "ops/divisor.hpp"
#include "ops/hardware.hpp"

// What the host and the selection kernels agree on. Both compilers read this file.

namespace kiln::ops::selection {

inline constexpr int max_inner_axes = 6;

/// From a slice to the next along some axis, in bytes.
struct Strides {
  long long x;
  long long values;
  long long indices;
};

struct Axis {
  Strides strides;
  Divisor<long long> divisor;
};

/// Each 64 bytes of parameters that a kernel touches is a cache miss, so what its first loads need comes first.
struct Slices {
  const char* x;
  /// From one element of a slice to the next, in bytes.
  long long step;
  long long count;
  unsigned length;
  /// As blockDim.x.
  unsigned short threads;
  /// The slices are numbered along these axes, from the fastest, and then along the outer one.
  unsigned char inner_axes;
  bool nan_wins;
  Strides outer;
  char* values;
  char* indices;
  /// How many elements come before the wanted one.
  unsigned rank;
  Axis inner[max_inner_axes];  // NOLINT(modernize-avoid-c-arrays): NVRTC has no <array>
};

inline constexpr int network_threads = 128;
inline constexpr int longest_network = 16;

/// A thread has a bit for each of its keys in one register.
inline constexpr int plane_keys = 32;
/// As many as can keep their keys in registers.
KILN_HOST_DEVICE constexpr int most_plane_threads(int key_bytes) { return key_bytes == 8 ? 512 : 1024; }

inline constexpr int most_histogram_threads = 1024;
/// Of keys, the most that one of those threads reads at a time.
inline constexpr int round_bytes = 64;

/// How keys are cut into digits, from the top. The last digit is the shortest.
struct Digits {
  int bits;
  int passes;
};

KILN_HOST_DEVICE constexpr Digits digits_of(int key_bytes) {
  const int bits = key_bytes < 4 ? 8 : 11;
  return {bits, (8 * key_bytes + bits - 1) / bits};
}

/// A warp reads so many counts at once.
inline constexpr int group_digits = 2 * warp_size;

// NOLINTBEGIN(modernize-avoid-c-arrays): NVRTC has no <array>
/// What a pass finds in a slice. Its size puts like words of neighbouring tables on other banks.
template <int KeyBytes>
struct alignas(16) Table {
  static constexpr int words = KeyBytes < 4 ? 512 : 2048;
  /// Among the flags. The first two pairs are the bits that some 8-byte key in the running has set, and has clear.
  enum : unsigned char { set_bits = 0, clear_bits = 2, has_nan = 4, flag_words };

  /// By digit, and then one for all keys that are out of the running. In the last pass, the upper half has the
  /// complement of each digit's first index.
  unsigned counts[words + 4];
  unsigned group_counts[warp_size];
  unsigned flags[flag_words];
  /// How many keys are on the short list, and the complement of the winner's index.
  unsigned listed;
  unsigned winner;
  /// In the first table of a crew, how often its blocks have come to a meeting.
  unsigned arrivals;
};
// NOLINTEND(modernize-avoid-c-arrays)

/// What is known of a slice's wanted key.
struct alignas(16) Progress {
  /// Its bits that are known to be set. Where `open` is clear, the candidates all agree.
  unsigned long long known;
  unsigned long long open;
  /// How many keys start as it does, and its rank among those.
  unsigned candidates;
  unsigned rank;
};

/// An entry of a short list. Only keys of 4 and 8 bytes have such lists.
template <class Key>
struct alignas(2 * sizeof(Key)) Candidate {
  Key key;
  unsigned element;
};

/// How the blocks along y share their slices.
struct Sharing {
  /// A block's elements of each slice.
  unsigned share;
  int log2_columns;
  /// Of a slice's short list.
  unsigned capacity;
  /// Where the blocks meet in global memory. The tables are by meeting and then by slice, and start as zeros.
  void* tables;
  void* lists;
};

}  // namespace kiln::ops::selection
