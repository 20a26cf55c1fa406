#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <kiln/variant.hpp>

namespace kiln::ops {

/// Values for some of an op's parameters, by name. A parameter that is left out takes every value.
struct Choices {
  std::map<std::string, std::vector<std::int64_t>> integers{};
  std::map<std::string, std::vector<DType>> dtypes{};
};

struct Op {
  std::string name;
  std::vector<std::string> integer_parameters;
  std::vector<std::string> dtype_parameters;
  /// Every variant that the op can launch with these parameters, whatever its other input. Compiling these fills
  /// the cache for it. Throws for a value that the op does not take.
  std::function<std::vector<Variant>(const Choices&)> variants;
  /// For an op with further variants that only certain choices give: the choices behind a variant's expression.
  std::function<Choices(const std::string&)> choices_behind{};
};

/// All ready ops. Touches neither CUDA nor the disk.
[[nodiscard]] std::vector<Op> catalog();

}  // namespace kiln::ops
