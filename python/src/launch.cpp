#include "launch.hpp"

#include <array>
#include <span>

namespace kiln::python {
namespace {

enum Keyword : std::uint8_t { grid, block, shared_bytes, stream, cluster, cooperative, programmatic };
constexpr std::array keyword_names{"grid", "block", "shared_bytes", "stream", "cluster", "cooperative", "programmatic"};

constexpr const char* launch_doc =
    "launch($self, /, *arguments, grid, block, shared_bytes=0, stream=None, cluster=1, cooperative=False, "
    "programmatic=False)\n--\n\n"
    "Checks the arguments against the kernel's signature, and launches on the tensors' current stream.";

void launch(const Variant& variant, std::span<PyObject* const> values, const Keywords<keyword_names>& given) {
  if (!given.has(grid) || !given.has(block)) throw nb::type_error("launch() needs grid= and block=");
  LaunchConfig config{.grid = dim3_from("grid", given[grid]), .block = dim3_from("block", given[block])};
  if (given.has(shared_bytes)) config.shared_bytes = integer_from("shared_bytes", given[shared_bytes]);
  if (given.has(cluster)) config.cluster = dim3_from("cluster", given[cluster]);
  config.cooperative = given.flag(cooperative);
  config.programmatic = given.flag(programmatic);

  Call call{variant.expression().c_str(), given.stream(stream)};
  const Converted<Argument> arguments{values.size(),
                                      [&](std::size_t index) { return argument_from(call, index + 1, values[index]); }};
  config.stream = call.stream();
  // Any launch can be the one that compiles, or that waits for room in the driver's queue.
  const ReleasedGil others_may_run;
  variant.launch_with(config, arguments);
}

void launch_kernel(const KernelObject& self, std::span<PyObject* const> values, const Keywords<keyword_names>& given) {
  launch(self.family(), values, given);
}

}  // namespace

const PyType_Slot* kernel_slots() {
  static const std::array<PyType_Slot, 3> slots{
      {{Py_tp_methods, launch_method<KernelObject, launch_kernel>(launch_doc)},
       {Py_tp_call, reinterpret_cast<void*>(specialize<KernelObject>)},
       {}}};
  return slots.data();
}

const PyType_Slot* variant_slots() {
  static const std::array<PyType_Slot, 2> slots{{{Py_tp_methods, launch_method<Variant, launch>(launch_doc)}, {}}};
  return slots.data();
}

}  // namespace kiln::python
