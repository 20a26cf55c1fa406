#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <kiln/program.hpp>

#include "bindings.hpp"
#include "launch.hpp"
#include "values.hpp"

namespace kiln::python {
namespace {

using namespace nb::literals;
namespace fs = std::filesystem;
using Headers = std::map<std::string, std::string>;

nb::ndarray<nb::array_api> variable(const Variant& variant, const std::string& name, nb::handle dtype_like) {
  const DType dtype = dtype_from("dtype", dtype_like);
  const Tensor tensor = [&] {
    const ReleasedGil others_may_run;
    return variant.variable(name, dtype);
  }();
  const DLDataType type = to_dlpack(dtype);
  const auto size = static_cast<std::size_t>(tensor.size());
  return {tensor.data(), {size}, nb::find(variant), {}, {type.code, type.bits, type.lanes}, kDLCUDA, tensor.device()};
}

void bind_results(nb::module_& module) {
  nb::class_<Binary>(module, "Binary", "What a compile produced.")
      .def_prop_ro("cubin", [](const Binary& binary) { return nb::bytes{binary.cubin.data(), binary.cubin.size()}; })
      .def_prop_ro("log", [](const Binary& binary) { return lenient_text(binary.log); })
      .def_ro("target", &Binary::target)
      .def_prop_ro(
          "nvrtc_version",
          [](const Binary& binary) { return nb::make_tuple(binary.nvrtc_version.major, binary.nvrtc_version.minor); })
      .def_ro("from_cache", &Binary::from_cache)
      .def_prop_ro("cache_file", [](const Binary& binary) {
        return binary.cache_file.empty() ? nb::none() : nb::cast(binary.cache_file);
      });
  nb::class_<Resources>(module, "Resources")
      .def_ro("registers", &Resources::registers)
      .def_ro("static_shared_bytes", &Resources::static_shared_bytes)
      .def_ro("local_bytes", &Resources::local_bytes)
      .def_ro("max_block_size", &Resources::max_block_size);
}

void bind_variant(nb::module_& module) {
  nb::class_<Variant>(module, "Variant", "A kernel with all of its template arguments.",
                      nb::type_slots(variant_slots()))
      .def_prop_ro("expression", &Variant::expression)
      .def("__repr__", [](const Variant& self) { return "<kiln.Variant " + self.expression() + ">"; })
      .def(
          "compile", [](const Variant& self, const std::string& target) { return self.compile(target); }, "target"_a,
          WithoutGil{}, "Compiles into the cache, or reads from it. Needs no GPU.")
      .def(
          "explain_miss", [](const Variant& self, const std::string& target) { return self.explain_miss(target); },
          "target"_a, WithoutGil{}, "Why no cache holds it. Empty if one does.")
      .def("load", &Variant::load, WithoutGil{}, "Does now what the first launch on the current GPU would do.")
      .def("resources", &Variant::resources, WithoutGil{})
      .def(
          "blocks_per_multiprocessor",
          [](const Variant& self, int block, std::int64_t shared) {
            return self.blocks_per_multiprocessor(block, shared);
          },
          "block"_a, "shared_bytes"_a = 0, WithoutGil{})
      .def(
          "best_block_size", [](const Variant& self, std::int64_t shared) { return self.best_block_size(shared); },
          "shared_bytes"_a = 0, WithoutGil{})
      .def("variable", variable, "name"_a, "dtype"_a = "uint8",
           "A __device__ or __constant__ variable, for a framework's from_dlpack.");
  module.def("together", together, "variants"_a, "The same variants in one binary, so that they share its variables.");
}

}  // namespace

void bind_kernels(nb::module_& module) {
  bind_results(module);
  bind_variant(module);

  nb::class_<KernelObject> kernel(
      module, "Kernel",
      "A __global__ function or function template. Calling it with dtypes, ints and bools gives a variant.",
      nb::type_slots(kernel_slots()));

  kernel.def("__repr__", [](const KernelObject& self) { return "<kiln.Kernel " + self.family().expression() + ">"; });

  nb::class_<Program>(module, "Program", "CUDA C++ source. Making one touches neither CUDA nor the disk.")
      .def(
          "__init__",
          [](Program* self, const std::string& source, const std::string& name, const Headers& headers,
             const std::vector<fs::path>& include_dirs, const std::vector<std::string>& options,
             bool arch_specific) { new (self) Program{name, source, {headers, include_dirs, options, arch_specific}}; },
          "source"_a, nb::kw_only(), "name"_a = "kernel.cu", "headers"_a = nb::dict(), "include_dirs"_a = nb::tuple(),
          "options"_a = nb::tuple(), "arch_specific"_a = false)
      .def_static(
          "from_file",
          [](const fs::path& file, const Headers& headers, const std::vector<fs::path>& include_dirs,
             const std::vector<std::string>& options,
             bool arch_specific) { return Program::from_file(file, {headers, include_dirs, options, arch_specific}); },
          "file"_a, nb::kw_only(), "headers"_a = nb::dict(), "include_dirs"_a = nb::tuple(), "options"_a = nb::tuple(),
          "arch_specific"_a = false)
      .def(
          "kernel", [](const Program& self, const std::string& name) { return KernelObject{self.kernel(name)}; },
          "name"_a);

  for (const char* name : {"Program", "Kernel", "Variant"}) copy_as_itself(module.attr(name));
}

}  // namespace kiln::python
