#pragma once

#include <sched.h>

#include <algorithm>
#include <thread>

namespace kiln::detail {

/// Those that this process may run on, which under a scheduler are fewer than the machine has.
inline int usable_cores() {
  cpu_set_t allowed;
  return ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
             ? CPU_COUNT(&allowed)
             : static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

}  // namespace kiln::detail
