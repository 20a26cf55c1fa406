#pragma once

#include <cstddef>
#include <functional>

#include "launch/context.hpp"

namespace kiln::detail {

/// Runs numbered jobs with the context current, on up to so many threads and half of the cores. It carries on past a
/// job that throws, and throws one such exception in the end.
void run_in_threads(const Context& context, std::size_t jobs, unsigned most_threads,
                    const std::function<void(std::size_t job)>& run);

}  // namespace kiln::detail
