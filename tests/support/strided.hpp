#pragma once

#include <array>
#include <functional>
#include <numeric>
#include <utility>

#include <kiln/tensor.hpp>

namespace kiln::test {

struct Strided {
  Extents shape;
  Extents strides;
  std::int64_t offset = 0;
};

/// Calls `visit` with each element's offset, in row-major order of `shape`, which the layout broadcasts to.
template <class Visit>
void for_each_offset(const Strided& layout, const Extents& shape, const Visit& visit) {
  const std::size_t missing = shape.size() - layout.shape.size();
  std::array<std::int64_t, max_rank> index{};
  std::int64_t offset = 0;
  for (auto left = std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{}); left > 0; --left) {
    visit(offset);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      const bool moves = axis >= missing && layout.shape[axis - missing] > 1;
      const std::int64_t stride = moves ? layout.strides[axis - missing] : 0;
      offset += stride;
      if (++index[axis] < shape[axis]) break;
      offset -= std::exchange(index[axis], 0) * stride;
    }
  }
}

}  // namespace kiln::test
