#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include <kiln/cache.hpp>
#include <kiln/target.hpp>

#include "compile/search_path.hpp"

namespace kiln::detail {

/// A recording has the first version until it holds a choice, so that earlier releases can still read it.
inline constexpr int first_manifest_version = 1;
inline constexpr int manifest_version = 2;

/// A ready op's program is named this, then the op, then ".cu". It is recorded by name, so that a later release
/// compiles its own source for it.
inline constexpr std::string_view op_program_prefix = "kiln/ops/";
/// Such a program's headers with this prefix hold the op's text parameters.
inline constexpr std::string_view op_parameter_prefix = "parameters/";

struct RecordedChoice {
  /// Of the GPU that it was made on.
  Target target;
  cache::StoredChoice choice;
};

/// Adds a variant, with all of the text that it needs, to the manifest in `file`. A failure is a warning.
void record(const std::filesystem::path& file, const Recipe& recipe, const std::vector<Dependency>& dependencies,
            const SearchPath& search_path, const std::optional<RecordedChoice>& choice = {});

}  // namespace kiln::detail
