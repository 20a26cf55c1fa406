#pragma once

#include <cstdint>

namespace kiln::detail {

/// Starts at 1, and rises with each configure().
[[nodiscard]] std::uint64_t settings_edition();

}  // namespace kiln::detail
