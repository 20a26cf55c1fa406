#pragma once

#include <span>

#include <kiln/tuner.hpp>

namespace kiln::detail {

/// One launch of a tuned variant, whichever candidate it goes to.
struct TunedCall {
  [[nodiscard]] LaunchConfig config_for(const Candidate& candidate) const {
    const auto blocks = [&](std::int64_t Dim3::* axis) {
      // A division costs more than all the rest.
      const std::int64_t tile = candidate.tile.*axis;
      const std::int64_t tiles = tile == 1 ? config.size.*axis : ceil_div(config.size.*axis, tile);
      const std::int64_t cluster = candidate.cluster.*axis;
      return cluster == 1 ? tiles : ceil_div(tiles, cluster) * cluster;
    };
    return {.grid = {blocks(&Dim3::x), blocks(&Dim3::y), blocks(&Dim3::z)},
            .block = candidate.block,
            .shared_bytes = config.shared_bytes ? config.shared_bytes(candidate) : candidate.shared_bytes,
            .stream = config.stream,
            .cluster = candidate.cluster,
            .cooperative = config.cooperative,
            .programmatic = config.programmatic};
  }

  /// A launch with this checks all but the grid, and runs nothing.
  [[nodiscard]] LaunchConfig dry_run_for(const Candidate& candidate) const {
    LaunchConfig empty = config_for(candidate);
    empty.grid = {0, 0, 0};
    return empty;
  }

  const TunedConfig& config;
  std::span<const Argument> arguments;
  const TunedVariant::TensorAt& tensor_at;
};

}  // namespace kiln::detail
