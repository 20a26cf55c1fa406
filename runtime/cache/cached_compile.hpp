#pragma once

#include <kiln/settings.hpp>
#include <kiln/target.hpp>

#include "cache/entry.hpp"
#include "compile/recipe.hpp"

namespace kiln::detail {

/// The binary from a cache, or else from NVRTC and into the writable cache, as the settings allow.
/// The recipe may ask for the target's specific form.
[[nodiscard]] Entry cached_compile(Recipe recipe, const Target& target, const Settings& chosen = settings());

}  // namespace kiln::detail
