#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace kiln::detail {

struct Standings {
  /// Each runner's median, in microseconds.
  std::vector<double> times;
  std::size_t winner;
};

/// Times the runners in turns, so that a change in the GPU's clocks falls on all, and drops those that fall behind.
[[nodiscard]] Standings race(std::size_t runners, const std::function<double(std::size_t runner)>& time_once);

}  // namespace kiln::detail
