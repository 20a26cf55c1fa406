#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include <kiln/tensor.hpp>

#include "cache/entry.hpp"
#include "cuda/driver.hpp"
#include "launch/symbols.hpp"

namespace kiln::detail {

/// A binary that the driver has loaded, for every context.
struct Library {
  /// One of its symbols, in the current context, which is on that GPU.
  [[nodiscard]] Tensor variable(const std::string& name, DType dtype, int device) const;

  Entry entry;
  CUlibrary handle = nullptr;
  Symbols symbols;
};

/// The loaded code of one program.
class Libraries {
 public:
  Libraries() = default;
  ~Libraries();
  Libraries(const Libraries&) = delete;
  Libraries& operator=(const Libraries&) = delete;

  /// A library with this entry's kernels. Every binary of a program holds all of its kernels that are no templates,
  /// so those are taken from one library, and share its variables as they would in a compiled CUDA file.
  const Library& load(Entry entry);

  /// From now on something else, such as a graph, may refer to the code, so it is never unloaded.
  void pin() { pinned_.store(true, std::memory_order_relaxed); }
  [[nodiscard]] bool is_pinned() const { return pinned_.load(std::memory_order_relaxed); }

 private:
  std::mutex mutex_;
  std::deque<Library> loaded_;
  std::atomic<bool> pinned_{false};
};

}  // namespace kiln::detail
