#include "ops/selection_plan.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "ops/common.hpp"

namespace kiln::ops::selection {
namespace {

int log2_of(std::int64_t power) { return std::countr_zero(static_cast<std::uint64_t>(power)); }
std::int64_t power_from(std::int64_t least) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(least)));
}

Launch plan_network(const Job& job) {
  return {.kind = Kind::network,
          .keys = std::max(static_cast<int>(power_from(job.length)), shortest_network),
          .threads = network_threads,
          .blocks = ceil_div(job.slices, network_threads)};
}

/// Keeps the quickest of the launches that it is offered. Its estimates are in nanoseconds, and fitted to an H100.
class Planner {
 public:
  Planner(const Job& job, const Gpu& gpu) : job_{job}, gpu_{gpu} {}

  void offer_planes() {
    const std::int64_t rows = ceil_div(job_.length, plane_keys);
    // With no more than fill a warp, the threads of a slice need no barrier.
    const std::int64_t in_warp = std::max<std::int64_t>(warp_size / power_from(rows), 1);
    const std::int64_t most_columns = std::max(columns_side_by_side(), in_warp);
    for (std::int64_t columns = is_across_ ? 1 : in_warp; columns <= most_columns; columns *= 2) {
      const std::int64_t threads = ceil_div(rows * columns, warp_size) * warp_size;
      if (threads > most_plane_threads(job_.element_bytes)) return;
      if (threads > job_.length * columns) continue;
      offer({.kind = Kind::planes,
             .log2_columns = log2_of(columns),
             .threads = static_cast<int>(threads),
             .blocks = ceil_div(job_.slices, columns)});
    }
  }

  void offer_histograms() {
    constexpr int most_waves = 3;
    const std::int64_t most_columns =
        std::min<std::int64_t>(columns_side_by_side(), 2 * sector_bytes / job_.element_bytes);
    for (std::int64_t columns = 1; columns <= most_columns; columns *= 2) {
      const std::int64_t blocks = ceil_div(job_.slices, columns);
      offer(histogram(columns, 1, false));
      for (int splits = 2; gpu_.has_clusters && splits <= max_cluster; ++splits) {
        if (blocks * splits <= std::int64_t{most_waves} * gpu_.multiprocessors)
          offer(histogram(columns, splits, false));
      }
      if (2 * blocks <= gpu_.multiprocessors) offer(histogram(columns, gpu_.multiprocessors / blocks, true));
    }
  }

  [[nodiscard]] const Launch& best() const { return best_; }

 private:
  [[nodiscard]] std::int64_t columns_side_by_side() const {
    return is_across_ ? power_from(std::min<std::int64_t>(job_.slices, warp_size)) : 1;
  }

  [[nodiscard]] Launch histogram(std::int64_t columns, std::int64_t splits, bool has_relay) const {
    constexpr std::int64_t least_threads = 128;
    const bool is_narrow = job_.element_bytes < 4;
    const std::int64_t key_bytes = std::max(job_.element_bytes, 4);
    const std::int64_t table_bytes = is_narrow ? sizeof(Table<1>) : sizeof(Table<4>);
    const std::int64_t entry_bytes =
        key_bytes == 4 ? sizeof(Candidate<std::uint32_t>) : sizeof(Candidate<std::uint64_t>);
    const std::int64_t capacity = is_narrow ? 0 : std::min<std::int64_t>(4096 / columns, 1024);
    const std::int64_t list_bytes = capacity * entry_bytes;
    const std::int64_t blocks = ceil_div(job_.slices, columns);
    const std::int64_t shared_bytes =
        columns * (table_bytes + std::int64_t{sizeof(Progress)} + (has_relay ? 0 : list_bytes));
    // Of two blocks on a multiprocessor, one can load while the other waits.
    const bool goes_in_pairs = blocks * splits > gpu_.multiprocessors && 3 * shared_bytes < gpu_.shared_bytes;
    const std::int64_t least_share = ceil_div(job_.length, splits);
    const std::int64_t threads =
        std::clamp<std::int64_t>(power_from(ceil_div(least_share * columns * key_bytes, round_bytes)), least_threads,
                                 most_histogram_threads / (goes_in_pairs ? 2 : 1));
    const std::int64_t rows = threads >> log2_of(columns);
    const std::int64_t share = std::min((least_share + rows - 1) & -rows, job_.length);
    const std::int64_t tables_bytes = has_relay ? digits_of(job_.element_bytes).passes * job_.slices * table_bytes : 0;
    return {.kind = Kind::histogram,
            .log2_columns = log2_of(columns),
            .threads = static_cast<int>(threads),
            .blocks = blocks,
            .splits = ceil_div(job_.length, share),
            .share = share,
            .capacity = capacity,
            .shared_bytes = shared_bytes,
            .tables_bytes = tables_bytes,
            .scratch_bytes = has_relay ? tables_bytes + blocks * columns * list_bytes : 0};
  }

  void offer(const Launch& launch) {
    if (launch.shared_bytes > gpu_.shared_bytes) return;
    if ((launch.scratch_bytes - free_scratch_bytes) / job_.element_bytes >= job_.length * job_.slices / 4) return;
    const double time = launch.kind == Kind::planes ? planes_time(launch) : histogram_time(launch);
    if (time >= best_time_) return;
    best_ = launch;
    best_time_ = time;
  }

  /// Of one element, at these prices for each byte of a sector that it accounts for, and for each row of a block.
  [[nodiscard]] double read_time(int columns, double for_byte, double for_row) const {
    const std::int64_t spacing = is_across_ ? job_.step_across : job_.step_along;
    return for_byte * static_cast<double>(std::clamp<std::int64_t>(spacing, job_.element_bytes, sector_bytes)) +
           (is_across_ ? for_row / columns : 0);
  }

  [[nodiscard]] double planes_time(const Launch& launch) const {
    constexpr double for_start = 1550;
    constexpr double for_shuffles = 190;
    constexpr double for_key = 0.077;
    // The fewer blocks a multiprocessor holds, the less one computes while another loads.
    const int resident = most_plane_threads(job_.element_bytes) / launch.threads;
    const double for_byte = 0.03 + 0.0335 / resident;
    const int columns = 1 << launch.log2_columns;
    const int shuffles = columns > 2 ? log2_of(warp_size / columns) : 0;
    const auto turns = static_cast<double>(ceil_div(launch.blocks, gpu_.multiprocessors));
    const auto elements = static_cast<double>(job_.length * std::min<std::int64_t>(columns, job_.slices));
    return for_start + shuffles * for_shuffles +
           turns * (launch.threads * plane_keys * (for_key + job_.element_bytes * for_byte) +
                    elements * read_time(columns, 0.0033, 0.73));
  }

  [[nodiscard]] double histogram_time(const Launch& launch) const {
    constexpr double for_start = 650;
    constexpr double for_relay = 1070;
    constexpr double for_block = 3065;
    constexpr double for_key = 0.042;
    // By the size of an element. Most data need fewer than their keys have digits.
    constexpr std::array usual_passes{1.0, 2.0, 2.3, 3.0};
    const double for_table = job_.element_bytes < 4 ? 56 : 226;
    const bool has_relay = launch.has_relay();
    const int places = has_relay || launch.splits <= 2 ? gpu_.multiprocessors
                                                       : (gpu_.multiprocessors * detail::clustered_percent + 99) / 100;
    const auto waves = static_cast<double>(ceil_div(launch.blocks * launch.splits, places));
    const int columns = 1 << launch.log2_columns;
    const double for_column =
        for_table + static_cast<double>(launch.share) * (for_key + read_time(columns, 0.0141, 0.291));
    return usual_passes.at(static_cast<std::size_t>(log2_of(job_.element_bytes))) *
           (for_start + (has_relay ? for_relay : 0) + waves * (for_block + columns * for_column));
  }

  const Job& job_;
  const Gpu& gpu_;
  /// Whether neighbouring slices lie closer than a slice's own elements.
  bool is_across_ = job_.slices > 1 && job_.step_across < job_.step_along;
  Launch best_{};
  double best_time_ = std::numeric_limits<double>::infinity();
};

}  // namespace

Launch plan(const Job& job, const Gpu& gpu) {
  // Up to here, a histogram's tables would outweigh its keys.
  constexpr std::int64_t longest_for_planes_alone = 2048;
  if (job.length <= longest_network) return plan_network(job);
  Planner planner{job, gpu};
  planner.offer_planes();
  if (job.length > longest_for_planes_alone) planner.offer_histograms();
  return planner.best();
}

}  // namespace kiln::ops::selection
