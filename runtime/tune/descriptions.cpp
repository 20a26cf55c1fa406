#include <fmt/format.h>

#include <cmath>

#include <kiln/tuner.hpp>

#include "bench/timing.hpp"
#include "launch/variant_table.hpp"

namespace kiln {
namespace {

std::string describe(const Dim3& size) {
  if (size.z != 1) return fmt::format("{}x{}x{}", size.x, size.y, size.z);
  return size.y != 1 ? fmt::format("{}x{}", size.x, size.y) : fmt::to_string(size.x);
}

}  // namespace

// Stored choices name their candidate by this text, so it must not change.
std::string to_string(const Candidate& candidate) {
  std::string text = detail::kernel_expression("", candidate.arguments);
  text += fmt::format("{}block {}", text.empty() ? "" : " ", describe(candidate.block));
  if (candidate.tile != Dim3{}) text += " tile " + describe(candidate.tile);
  if (candidate.shared_bytes.count != 0) text += fmt::format(" shared {}", candidate.shared_bytes.count);
  if (candidate.cluster != Dim3{}) text += " cluster " + describe(candidate.cluster);
  return text;
}

std::string_view name_of(Choice::Origin origin) {
  return origin == Choice::Origin::tuned ? "tuned" : origin == Choice::Origin::stored ? "stored" : "untuned";
}

std::string to_string(const Choice& choice) {
  std::string text = fmt::format("{} with key {} on GPU {} goes to {} ({})", choice.kernel, to_string(choice.key),
                                 choice.device, to_string(choice.candidate), name_of(choice.origin));
  for (const auto& [candidate, microseconds, problem] : choice.attempts) {
    const std::string time = std::isnan(microseconds) ? "not timed" : detail::format_number(microseconds) + " us";
    text += fmt::format("\n  {}: {}", to_string(candidate), problem.empty() ? time : problem);
  }
  return text;
}

}  // namespace kiln
