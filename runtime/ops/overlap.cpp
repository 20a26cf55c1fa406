#include "ops/overlap.hpp"

#include <cstdlib>
#include <functional>
#include <map>
#include <numeric>

#include "ops/layout.hpp"

namespace kiln::detail {
namespace {

/// Looks for counts of steps of each length, within their limits, that add up to a distance.
class Search {
 public:
  /// Returns the address of the tensor's lowest byte.
  std::int64_t add(const Tensor& tensor) {
    const auto bytes = static_cast<std::int64_t>(size_of(tensor.dtype()));
    auto lowest = reinterpret_cast<std::intptr_t>(tensor.data());
    add_steps(1, bytes - 1);
    for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
      const std::int64_t steps = tensor.shape()[axis] - 1;
      if (steps == 0) continue;
      add_steps(std::abs(tensor.strides()[axis]) * bytes, steps);
      lowest += std::min<std::int64_t>(tensor.strides()[axis], 0) * bytes * steps;
    }
    return lowest;
  }

  [[nodiscard]] std::int64_t reach() const { return reach_; }

  bool may_reach(std::int64_t distance) {
    // Where all longer steps have a common divisor, single bytes must make up the remainder.
    std::int64_t divisor = 0;
    for (const auto& [length, limit] : limits_) divisor = length > 1 ? std::gcd(divisor, length) : divisor;
    return (divisor == 0 || distance % divisor <= limits_[1]) && may_reach(distance, limits_.begin(), reach_);
  }

 private:
  using Limits = std::map<std::int64_t, std::int64_t, std::greater<>>;

  void add_steps(std::int64_t length, std::int64_t count) {
    if (length != 0) limits_[length] += count;
    reach_ += length * count;
  }

  bool may_reach(std::int64_t distance, Limits::const_iterator longest, std::int64_t reach) {
    if (longest == limits_.end()) return distance == 0;
    const auto [length, limit] = *longest;
    const std::int64_t shorter_reach = reach - length * limit;
    for (std::int64_t count = std::min(limit, distance / length);
         count >= 0 && distance - count * length <= shorter_reach; --count) {
      if (--patience_ < 0 || may_reach(distance - count * length, std::next(longest), shorter_reach)) return true;
    }
    return false;
  }

  Limits limits_;
  std::int64_t reach_ = 0;
  int patience_ = 10'000;
};

}  // namespace

bool share_memory(const Tensor& one, const Tensor& other) {
  if (!one.may_overlap(other)) return false;
  // Going up from the lowest byte of one, and down from the highest of the other, the steps must meet.
  Search search;
  const std::int64_t lowest_of_other = search.add(other);
  const std::int64_t highest_of_other = lowest_of_other + search.reach();
  return search.may_reach(highest_of_other - search.add(one));
}

bool is_same_view(const Tensor& output, const Tensor& input) {
  if (output.data() != input.data() || size_of(output.dtype()) != size_of(input.dtype())) return false;
  for (std::size_t axis = 0; axis < output.rank(); ++axis) {
    if (stride_along(output, axis, output.rank()) != stride_along(input, axis, output.rank())) return false;
  }
  return true;
}

}  // namespace kiln::detail
