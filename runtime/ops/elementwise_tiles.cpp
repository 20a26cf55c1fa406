#include <algorithm>
#include <cstdlib>

#include "ops/elementwise_sides.hpp"

namespace kiln::ops::elementwise {
namespace {

int rows_per_thread(const Job& job, int width) {
  // Below this, a multiprocessor would get only a few of the larger tiles, and some would end long before others.
  constexpr std::int64_t many_elements = 1 << 21;
  return width > 1 ? 4 : job.space.count < many_elements ? 8 : 16;
}

/// As large a tile as the block's threads cover in both directions.
struct Shape {
  Shape(const Sides& sides, int vector_width, int thread_rows)
      : inner{static_cast<int>(sides.inner)}, width{vector_width}, rows{thread_rows} {
    // Vectors of bytes need more to fill a cache line, and those of 8-byte elements fewer.
    const int wanted = width == 16 ? 2 * good_run : width == 2 ? good_run / 2 : good_run;
    extent.across = fitted(sides.across, std::max(wanted / inner, 1), width);
    extent.along = fitted(sides.along, most_beside(extent.across), width);
    extent.across = fitted(sides.across, most_beside(extent.along), width);
  }

  [[nodiscard]] int threads_for(int steps) const { return steps * inner / width; }

  [[nodiscard]] int most_beside(int other) const {
    const int as_rows = rows * (max_threads / threads_for(other));
    const int as_columns = max_threads / static_cast<int>(ceil_div(other, rows)) * width / inner;
    return std::min({as_rows, as_columns, max_threads}) & -width;
  }

  [[nodiscard]] Lines lines_for(int steps) const {
    const int threads = threads_for(steps);
    const int lines = max_threads / threads;
    return {threads, lines, static_cast<int>(ceil_div(65536, threads)), static_cast<int>(ceil_div(65536, lines))};
  }

  int inner;
  int width;
  int rows;
  Extent extent{};
};

template <class Index>
void append_tiles(Launch& launch, const Job& job, const Sides& sides, const Extent& extent, const TileShape& shape) {
  append_tiling<Index>(launch, job, sides, extent);
  launch.append(shape);
  append_axes<Index>(launch, job, sides);
}

}  // namespace

TileOperands::TileOperands(const Job& job, const Sides& sides) : has_vectors{sides.inner == 1} {
  const int full_width = job.vector_width();
  for (std::size_t operand = 0; operand < job.slots.size(); ++operand) {
    if (!job.slots[operand].is_tensor) continue;
    const std::int64_t step_across = std::abs(job.space.axes[sides.first_across()].strides[operand]);
    const std::int64_t step_along = std::abs(job.space.axes[sides.first_along()].strides[operand]);
    const bool is_transposed =
        operand >= job.output_count && planes < max_planes && step_across != 0 && step_across < step_along;
    accesses[operand] = is_transposed ? transposed + planes++ : step_along == 0 && sides.inner == 1 ? repeated : rows;
    has_vectors &= accesses[operand] == repeated ||
                   job.has_vectors(operand, is_transposed ? sides.first_across() : sides.first_along(), full_width);
  }
}

bool plan_tiles(const Job& job, Sides sides, const TileOperands& operands, Launch& launch) {
  const auto& [accesses, planes, has_vectors] = operands;
  const int width = has_vectors ? job.vector_width() : 1;
  const int thread_rows = rows_per_thread(job, width);
  // A batch of small matrices would leave most of each block idle.
  sides.widen(job, max_threads * thread_rows * width / 2);
  const Shape shape{sides, width, thread_rows};
  const Extent& extent = shape.extent;
  // An odd number of vectors, against bank conflicts.
  const int pitch = extent.across | shape.width;
  const int plane_bytes = rounded_up(extent.along * sides.inner * pitch * job.element_bytes(), chunk_bytes);
  const bool is_wide = job.is_wide();
  const int shared_bytes = table_bytes(job, extent, is_wide) + planes * plane_bytes;
  if (shared_bytes > max_shared_bytes) return false;
  launch.kind = Kind::tile;
  launch.shared_bytes = shared_bytes;
  launch.set_form(job, {.width = shape.width,
                        .is_wide = is_wide,
                        .axes = max_axes + 1,
                        .count = shape.rows,
                        .flag = sides.side_axes == 2});
  for (std::size_t operand = 0; operand < job.slots.size(); ++operand)
    launch.set_access(job, operand, accesses[operand]);
  (is_wide ? append_tiles<std::int64_t> : append_tiles<std::int32_t>)(launch, job, sides, extent,
                                                                      {shape.lines_for(extent.along),
                                                                       shape.lines_for(extent.across), pitch,
                                                                       plane_bytes});
  return true;
}

}  // namespace kiln::ops::elementwise
