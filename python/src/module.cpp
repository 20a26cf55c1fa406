#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <kiln/kiln.hpp>

#include "bindings.hpp"
#include "cuda/locations.hpp"
#include "launch/context.hpp"

namespace kiln::python {
namespace {

using namespace nb::literals;

/// Creates the Python class for an exception. The translators that are added last are tried first.
template <class Exception>
nb::object add_error(nb::module_& module, const std::string& name, nb::handle bases, const char* doc) {
  const nb::object type = nb::steal(PyErr_NewExceptionWithDoc(("kiln." + name).c_str(), doc, bases.ptr(), nullptr));
  module.attr(name.c_str()) = type;
  const auto translate = [](const std::exception_ptr& thrown, void* payload) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Exception& error) {
      const nb::handle python_type{static_cast<PyObject*>(payload)};
      const nb::object raised = python_type(lenient_text(error.what()));
      if constexpr (requires { error.log(); }) raised.attr("log") = lenient_text(error.log());
      if constexpr (requires { error.code(); }) raised.attr("code") = error.code();
      PyErr_SetObject(python_type.ptr(), raised.ptr());
    }
  };
  nb::register_exception_translator(translate, type.inc_ref().ptr());
  return type;
}

void bind_errors(nb::module_& module) {
  const nb::object base = add_error<Error>(module, "Error", PyExc_RuntimeError, "The base of Kiln's exceptions.");
  add_error<ArgumentError>(module, "ArgumentError", nb::make_tuple(base, nb::handle{PyExc_ValueError}),
                           "An argument is wrong. Nothing was launched.");
  add_error<CompileError>(module, "CompileError", base, "NVRTC rejected a program; `log` is what it said.");
  add_error<NotCachedError>(module, "NotCachedError", base, "Compiling is forbidden, and no cache holds the variant.");
  add_error<UnavailableError>(module, "UnavailableError", base, "The driver, a GPU, NVRTC or CUPTI is missing.");
  add_error<VersionError>(module, "VersionError", base, "The driver, NVRTC and the target do not fit together.");
  add_error<CudaError>(module, "CudaError", base, "A driver call failed; `code` is the CUresult.");
}

void bind_process(nb::module_& module) {
  module.def("device_count", device_count, WithoutGil{}, "Zero on a machine with no GPU. Initializes CUDA.");
  module.def(
      "counters",
      [] {
        const cache::Counters counters = cache::counters();
        nb::dict result;
        result["hits"] = counters.hits;
        result["misses"] = counters.misses;
        result["compile_seconds"] = std::chrono::duration<double>{counters.compile_time}.count();
        return result;
      },
      "This process's hits and misses of the disk cache, and its time spent compiling.");
  module.def("search_packages", detail::search_python_packages_first, "folders"_a);
  // If Kiln starts the driver before PyTorch is imported, the driver outlives the CUDA runtime at exit. The runtime
  // then destroys its context, which calls back into what is left of torch.profiler.
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(detail::keep_primary_contexts));
}

}  // namespace

nb::object lenient_text(const std::string& bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.c_str(), std::ssize(bytes), "replace"));
}

nb::object helper(const char* name) { return nb::module_::import_("kiln._frameworks").attr(name); }

}  // namespace kiln::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  // Kernels are meant to be globals, and Python does not always free those.
  nanobind::set_leak_warnings(false);
  module.attr("__version__") = KILN_VERSION;
  kiln::python::bind_errors(module);
  kiln::python::bind_process(module);
  kiln::python::bind_kernels(module);
  kiln::python::bind_tuner(module);
  kiln::python::bind_ops(module);
  kiln::python::bind_elementwise(module);
  kiln::python::bind_bench(module);
}
