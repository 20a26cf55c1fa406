#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "compile/search_path.hpp"

namespace kiln::detail {

inline constexpr int manifest_version = 1;

/// A ready op's program is named this, then the op, then ".cu". It is recorded by name, so that a later release
/// compiles its own source for it.
inline constexpr std::string_view op_program_prefix = "kiln/ops/";
/// Such a program's headers with this prefix hold the op's text parameters.
inline constexpr std::string_view op_parameter_prefix = "parameters/";

/// Adds a variant, with all of the text that it needs, to the manifest in `file`. A failure is a warning.
void record(const std::filesystem::path& file, const Recipe& recipe, const std::vector<Dependency>& dependencies,
            const SearchPath& search_path);

}  // namespace kiln::detail
