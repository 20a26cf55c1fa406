#pragma once

#include <kiln/program.hpp>

#include "specializing.hpp"

namespace kiln::python {

struct KernelObject {
  [[nodiscard]] static nb::object object_for(const Variant& variant) { return nb::cast(Variant{variant}); }

  Kernel family;
  KnownVariants known{};
};

[[nodiscard]] const PyType_Slot* kernel_slots();
[[nodiscard]] const PyType_Slot* variant_slots();

}  // namespace kiln::python
