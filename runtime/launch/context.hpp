#pragma once

#include <cstdint>

#include <kiln/tensor.hpp>

#include "cuda/driver.hpp"

namespace kiln::detail {

struct Context {
  CUcontext handle = nullptr;
  /// Never reused, unlike the handle, which can come back after a reset or a destroy.
  unsigned long long id = 0;
  int device = 0;

  /// False once it was destroyed or reset, at exit, and in the child of a fork.
  [[nodiscard]] bool is_alive() const noexcept;

  /// Those that it may use. A green context has fewer than its GPU.
  [[nodiscard]] int multiprocessors() const;
};

/// The context that the CUDA runtime uses on this GPU.
[[nodiscard]] CUcontext primary_context(int device);

/// Keeps each primary context that exists from being destroyed. Starts neither CUDA nor a context.
void keep_primary_contexts();

void check_device_number(int device);

void pop_context() noexcept;

/// Makes current the context that work belongs in, and puts the caller's back afterwards.
///
/// That is the stream's context. For a default stream it is the current one, unless that is on another GPU than
/// `device`; then it is that GPU's primary context. A thread with no context gets GPU 0's, as the runtime gives it.
class ContextScope {
 public:
  explicit ContextScope(CUstream stream = nullptr, int device = any_device);
  explicit ContextScope(const Context& context);
  ~ContextScope() {
    if (pushed_) pop_context();
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

  [[nodiscard]] const Context& context() const { return context_; }

 private:
  void push(CUcontext handle);

  Context context_;
  bool pushed_ = false;
};

/// Runs `release` in the context that owns a resource. If that is gone, so is the resource.
template <class Release>
void release_in(const Context& owner, const Release& release) noexcept {
  if (!owner.is_alive()) return;
  try {
    const ContextScope scope{owner};
    const OutsideCapture outside;
    release();
  } catch (...) {  // NOLINT(bugprone-empty-catch): a destructor has nobody to tell
  }
}

}  // namespace kiln::detail
