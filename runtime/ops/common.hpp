#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/ops/catalog.hpp>
#include <kiln/program.hpp>

// What the ready ops have in common.

namespace kiln::detail {

/// A cluster stays within one part of the GPU, so those of more than two blocks fill only this share of its places.
inline constexpr int clustered_percent = 85;

/// An op's program, whose compile warns if a kernel touches local memory. `texts` are what a recording needs to
/// make the program again.
[[nodiscard]] Program op_program(std::string_view op, std::string_view source,
                                 std::map<std::string, std::string> headers,
                                 const std::map<std::string, std::string>& texts = {});

/// The dtypes chosen for a parameter, or else all that it takes. Throws for one that it does not take.
[[nodiscard]] std::vector<DType> chosen_dtypes(std::string_view op, const ops::Choices& choices,
                                               const std::string& parameter, std::span<const DType> all);

/// The first of each of these variants of one program.
[[nodiscard]] std::vector<Variant> without_repeats(const std::vector<Variant>& variants);

/// Those template arguments of a recorded variant that are integers.
[[nodiscard]] std::vector<int> integers_in(const std::string& expression);

/// A tensor argument of an op. A null one was not given.
struct Operand {
  const char* name;
  const Tensor* tensor;
};

/// Whether an output may be the very view that an input is.
enum class InPlace : bool { refused, allowed };

/// Returns the GPU of the operands. Throws if one is null, misaligned or on another GPU, or if an output is read-only
/// or overlaps itself or another operand.
int check_operands(std::string_view op, std::span<const Operand> outputs, std::span<const Operand> inputs,
                   InPlace in_place = InPlace::refused);

}  // namespace kiln::detail
