#pragma once

#include <string>

#include <kiln/argument.hpp>
#include <kiln/bench/work.hpp>
#include <kiln/launch_config.hpp>
#include <kiln/ops/elementwise.hpp>
#include <kiln/template_argument.hpp>

#include "call.hpp"

// Python's values as Kiln's, other than tensors.

namespace kiln::python {

/// Raises TypeError: `what` must be `wanted`.
[[noreturn]] void refuse_type(const std::string& what, const char* wanted, nb::handle value);

/// From a framework's dtype or scalar type, or a name.
[[nodiscard]] DType dtype_from(const char* name, nb::handle value);

/// From an int, or what has __index__.
[[nodiscard]] std::int64_t integer_from(const char* name, nb::handle value);

[[nodiscard]] double real_from(const char* name, nb::handle value);

/// From a bool, 0 or 1.
[[nodiscard]] bool flag_from(const char* name, nb::handle value);

/// From an int, or a tuple or list of them.
[[nodiscard]] Extents extents_from(const char* name, nb::handle value);

/// From an int, or one to three of them.
[[nodiscard]] Dim3 dim3_from(const char* name, nb::handle value);

/// From a framework's stream, or its address.
[[nodiscard]] StreamHandle stream_from(nb::handle value);

[[nodiscard]] TemplateArgument template_argument_from(std::size_t position, nb::handle value);

/// True only of template arguments that cannot change, unlike those of ctypes.
[[nodiscard]] bool keeps_its_meaning(nb::handle value);

/// Valid for as long as `call` and `value` are.
[[nodiscard]] Argument argument_from(Call& call, std::size_t position, nb::handle value);

/// A tensor or a number.
[[nodiscard]] ops::Operand operand_from(Call& call, const char* name, nb::handle value);

/// For timers, which run without the GIL. None gives no work. The caller keeps `callable` alive.
[[nodiscard]] bench::Work work_from(const char* name, nb::handle callable);

[[nodiscard]] nb::tuple to_tuple(const Extents& extents);

}  // namespace kiln::python
