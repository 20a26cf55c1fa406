#include <future>

#include <kiln/variant.hpp>

#include "launch/in_threads.hpp"

namespace kiln {

std::future<void> warm(std::vector<Variant> variants) {
  return std::async(std::launch::async, [variants = std::move(variants), context = detail::ContextScope{}.context()] {
    // NVRTC's front end, a third of a compile, runs for one thread at a time, so more would mostly wait.
    detail::run_in_threads(context, variants.size(), 3, [&](std::size_t index) { variants[index].load(); });
  });
}

}  // namespace kiln
