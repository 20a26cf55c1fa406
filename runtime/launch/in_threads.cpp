#include "launch/in_threads.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "core/cores.hpp"

namespace kiln::detail {

void run_in_threads(const Context& context, std::size_t jobs, unsigned most_threads,
                    const std::function<void(std::size_t job)>& run) {
  std::atomic<std::size_t> next{0};
  const auto run_some = [&] {
    const ContextScope scope{context};
    std::exception_ptr first_failure;
    for (std::size_t job = next++; job < jobs; job = next++) {
      try {
        run(job);
      } catch (...) {
        if (!first_failure) first_failure = std::current_exception();
      }
    }
    if (first_failure) std::rethrow_exception(first_failure);
  };
  std::vector<std::future<void>> threads(std::clamp(static_cast<unsigned>(usable_cores()) / 2, 1U, most_threads));
  for (auto& thread : threads) thread = std::async(std::launch::async, run_some);
  for (auto& thread : threads) thread.get();
}

}  // namespace kiln::detail
