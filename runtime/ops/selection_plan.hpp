#pragma once

#include <cstdint>

#include <kiln/launch_config.hpp>

#include "ops/selection/plan.hpp"

// Picks a selection kernel, and the shape of its launch. None of this touches a GPU.

namespace kiln::ops::selection {

inline constexpr int shortest_network = 4;
/// Scratch stays under this and a quarter of the input.
inline constexpr std::int64_t free_scratch_bytes = 4 << 20;

struct Job {
  int element_bytes;
  std::int64_t length;
  std::int64_t slices;
  /// The distances in bytes between neighbouring elements of a slice, and between neighbouring slices.
  std::int64_t step_along;
  std::int64_t step_across;
};

struct Gpu {
  int multiprocessors;
  /// For one block.
  std::int64_t shared_bytes;
  bool has_clusters;
};

enum class Kind : std::uint8_t { network, planes, histogram };

struct Launch {
  Kind kind;
  /// Of the network.
  int keys = 0;
  int log2_columns = 0;
  int threads;
  std::int64_t blocks;
  /// The blocks that share a slice's histograms, and the elements of each.
  std::int64_t splits = 1;
  std::int64_t share = 0;
  /// Of a slice's short list.
  std::int64_t capacity = 0;
  std::int64_t shared_bytes = 0;
  /// The relay's tables, and those with its lists after them.
  std::int64_t tables_bytes = 0;
  std::int64_t scratch_bytes = 0;

  /// Without one, the splits are a cluster.
  [[nodiscard]] bool has_relay() const { return scratch_bytes > 0; }
};

[[nodiscard]] Launch plan(const Job& job, const Gpu& gpu);

}  // namespace kiln::ops::selection
