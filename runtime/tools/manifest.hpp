#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <kiln/error.hpp>

#include "cache/recording.hpp"
#include "compile/recipe.hpp"

namespace kiln::detail {

/// The variants of one item of a manifest. They are worked out one at a time, since a product can be large.
struct VariantGroup {
  std::uint64_t count = 0;
  std::function<Recipe(std::uint64_t index)> recipe;
  /// If there is a plainer error than the compiler's for these variants.
  std::function<CompileError(const std::string& expression, const CompileError&)> explain{};
  /// Each goes with the variant that it names.
  std::vector<RecordedChoice> choices{};
};

using Headers = std::map<std::string, std::string>;

/// The format is in docs/formats.md. Throws an ArgumentError that names the place of a mistake.
[[nodiscard]] std::vector<VariantGroup> read_manifest(const std::filesystem::path& file, const Headers& for_files = {});

[[nodiscard]] std::vector<VariantGroup> all_op_variants();

}  // namespace kiln::detail
