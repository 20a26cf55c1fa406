#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <string>

namespace kiln::python {

namespace nb = nanobind;

void bind_kernels(nb::module_& module);
void bind_tuner(nb::module_& module);
void bind_ops(nb::module_& module);
void bind_elementwise(nb::module_& module);
void bind_bench(nb::module_& module);

/// At exit, Python ends a daemon thread that wants the GIL by unwinding it, which C++ frames would answer by aborting.
[[noreturn]] inline void wait_for_exit() {
  while (true) ::pause();
}

/// For what may compile, or wait for the GPU.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(thread_);
    } catch (...) {
      wait_for_exit();
    }
  }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

using WithoutGil = nb::call_guard<ReleasedGil>;

/// For a callback from code that runs without it.
template <class Action>
auto with_gil(const Action& action) {
  const nb::gil_scoped_acquire gil;
  if (!gil) wait_for_exit();
  return action();
}

/// For logs, which quote the source, and paths: either can be any bytes.
[[nodiscard]] nb::object lenient_text(const std::string& bytes);

/// A function of kiln/_frameworks.py.
[[nodiscard]] nb::object helper(const char* name);

}  // namespace kiln::python
