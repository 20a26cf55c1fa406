#include "values.hpp"

#include <nanobind/stl/string.h>

#include <array>
#include <limits>
#include <optional>
#include <vector>

#include "core/fail.hpp"
#include "core/immortal.hpp"

namespace kiln::python {
namespace {

using detail::fail;

/// Frameworks have one object for each dtype, so a few addresses answer nearly every call.
std::vector<std::pair<PyObject*, DType>>& remembered_dtypes() {
  static detail::Immortal<std::vector<std::pair<PyObject*, DType>>> remembered;
  return remembered.value;
}

std::optional<DType> remembered_dtype(nb::handle value) {
  for (const auto& [object, dtype] : remembered_dtypes()) {
    if (object == value.ptr()) return dtype;
  }
  return std::nullopt;
}

std::optional<DType> find_dtype(nb::handle value) {
  constexpr std::size_t most_remembered = 64;
  if (const auto dtype = remembered_dtype(value)) return dtype;
  const nb::object name = helper("dtype_name")(value);
  if (name.is_none()) return std::nullopt;
  const DType dtype = parse_dtype(nb::cast<std::string>(name));
  if (remembered_dtypes().size() < most_remembered) remembered_dtypes().emplace_back(value.inc_ref().ptr(), dtype);
  return dtype;
}

/// The first test is inlined, and nearly always enough.
bool is_int(nb::handle value) { return PyLong_CheckExact(value.ptr()) || PyLong_Check(value.ptr()); }

/// A Python int as a `Result`, by way of int64 or uint64. Nothing if it fits neither.
template <class Result>
std::optional<Result> from_int(nb::handle value) {
  int overflow = 0;
  const std::int64_t small = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (overflow == 0) return Result{small};
  std::uint64_t large = 0;
  return nb::try_cast(value, large) ? std::optional{Result{large}} : std::nullopt;
}

/// Nothing unless it is a bool, an int or a float.
template <class Result>
std::optional<Result> from_number(const Call& call, Place place, nb::handle value) {
  if (PyBool_Check(value.ptr())) return Result{value.ptr() == Py_True};
  if (is_int(value)) {
    const auto integer = from_int<Result>(value);
    if (!integer) fail("{} does not fit in 64 bits", call.describe(place));
    return integer;
  }
  if (PyFloat_Check(value.ptr())) return Result{PyFloat_AsDouble(value.ptr())};
  return std::nullopt;
}

/// Nothing unless it is a number, None or bytes.
std::optional<Argument> plain_argument(const Call& call, Place place, nb::handle value) {
  if (const auto number = from_number<Argument>(call, place, value)) return number;
  if (value.is_none()) return Argument{nullptr};
  if (!PyBytes_Check(value.ptr())) return std::nullopt;
  const auto bytes = nb::borrow<nb::bytes>(value);
  Argument object{nullptr};
  object.kind = Argument::Kind::object;
  object.address = bytes.data();
  object.size = static_cast<std::uint32_t>(std::min<std::size_t>(bytes.size(), std::numeric_limits<int>::max()));
  return object;
}

}  // namespace

void refuse_type(const std::string& what, const char* wanted, nb::handle value) {
  throw nb::type_error(fmt::format("{} must be {}, not {}", what, wanted, nb::inst_name(value).c_str()).c_str());
}

DType dtype_from(const char* name, nb::handle value) try {
  const auto dtype = find_dtype(value);
  if (!dtype) refuse_type(name, "a dtype", value);
  return *dtype;
} catch (const ArgumentError& error) {
  fail("{}: {}", name, error.what());
}

std::int64_t integer_from(const char* name, nb::handle value) {
  if (!PyLong_CheckExact(value.ptr()) && PyIndex_Check(value.ptr()) == 0) refuse_type(name, "an int", value);
  int overflow = 0;
  const std::int64_t integer = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (overflow != 0) fail("{} does not fit in 64 bits", name);
  if (integer == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    refuse_type(name, "an int", value);
  }
  return integer;
}

double real_from(const char* name, nb::handle value) {
  if (PyFloat_CheckExact(value.ptr())) return PyFloat_AsDouble(value.ptr());
  double real = 0;
  // A tensor's value would be read with a wait for the GPU, and cut from its gradient.
  const bool is_tensor = !PyLong_CheckExact(value.ptr()) && Framework::of(value) != nullptr;
  if (is_tensor || !nb::try_cast(value, real)) refuse_type(name, "a number", value);
  return real;
}

bool flag_from(const char* name, nb::handle value) {
  if (PyBool_Check(value.ptr())) return value.ptr() == Py_True;
  const nb::object plain = Framework::of(value) != nullptr ? nb::none() : helper("plain_value")(value);
  if (!is_int(plain) || (!plain.equal(nb::int_{0}) && !plain.equal(nb::int_{1}))) refuse_type(name, "a bool", value);
  return plain.equal(nb::int_{1});
}

Extents extents_from(const char* name, nb::handle value) {
  if (!PyTuple_Check(value.ptr()) && !PyList_Check(value.ptr())) return integer_from(name, value);
  const nb::tuple given{value};
  if (given.size() > max_rank) fail("{} has {} numbers; the limit is {}", name, given.size(), max_rank);
  std::array<std::int64_t, max_rank> numbers{};
  for (std::size_t index = 0; index < given.size(); ++index) numbers[index] = integer_from(name, given[index]);
  return std::span{numbers}.first(given.size());
}

Dim3 dim3_from(const char* name, nb::handle value) {
  if (PyLong_CheckExact(value.ptr())) return integer_from(name, value);
  const Extents sizes = extents_from(name, value);
  if (sizes.size() == 0 || sizes.size() > 3) fail("{} must have 1 to 3 sizes, not {}", name, sizes.size());
  return {sizes[0], sizes.size() > 1 ? sizes[1] : 1, sizes.size() > 2 ? sizes[2] : 1};
}

StreamHandle stream_from(nb::handle value) {
  const nb::object address = PyLong_CheckExact(value.ptr()) ? nb::borrow(value) : helper("stream_address")(value);
  const std::int64_t number = integer_from("stream", address);
  if (number < 0) fail("{} is not the address of a stream", number);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Python has it as an int, and 1 is the default stream's other name
  return reinterpret_cast<StreamHandle>(number == 1 ? 0 : number);
}

TemplateArgument template_argument_from(std::size_t position, nb::handle value) try {
  if (PyBool_Check(value.ptr())) return value.ptr() == Py_True;
  if (PyLong_CheckExact(value.ptr())) {
    const auto integer = from_int<TemplateArgument>(value);
    if (!integer) fail("it does not fit in 64 bits");
    return *integer;
  }
  if (const auto dtype = find_dtype(value)) return *dtype;
  // Such as NumPy's integers. A tensor's value is not taken, since reading it would wait for the GPU.
  const nb::object plain = Framework::of(value) != nullptr ? nb::none() : helper("plain_value")(value);
  if (PyLong_CheckExact(plain.ptr()) || PyBool_Check(plain.ptr())) return template_argument_from(position, plain);
  refuse_type(fmt::format("template argument {}", position), "a dtype, an int or a bool", value);
} catch (const ArgumentError& error) {
  fail("template argument {}: {}", position, error.what());
}

bool keeps_its_meaning(nb::handle value) {
  return PyLong_CheckExact(value.ptr()) || PyBool_Check(value.ptr()) || remembered_dtype(value);
}

Argument argument_from(Call& call, std::size_t position, nb::handle value) {
  const Place place{.position = position};
  if (PyFloat_CheckExact(value.ptr())) return PyFloat_AsDouble(value.ptr());
  if (!PyLong_CheckExact(value.ptr())) {
    if (const Framework* framework = Framework::of(value)) return call.pointer(place, value, *framework);
  }
  if (const auto argument = plain_argument(call, place, value)) return *argument;

  const nb::object plain = helper("plain_value")(value);
  call.keep(plain);
  if (PyTuple_Check(plain.ptr())) {
    return reinterpret_cast<void*>(nb::cast<std::uintptr_t>(plain[0]));  // NOLINT(performance-no-int-to-ptr)
  }
  const auto argument = plain.is_none() ? std::nullopt : plain_argument(call, place, plain);
  if (!argument) refuse_type(call.describe(place), "a tensor, a number, None or a struct", value);
  return *argument;
}

ops::Operand operand_from(Call& call, const char* name, nb::handle value) {
  if (PyFloat_CheckExact(value.ptr())) return PyFloat_AsDouble(value.ptr());
  if (!is_int(value) && Framework::of(value) != nullptr) return call.operand(name, value);
  auto number = from_number<ops::Operand>(call, {name}, value);
  if (!number) number = from_number<ops::Operand>(call, {name}, helper("plain_value")(value));
  if (!number) refuse_type(call.describe({name}), "a tensor or a number", value);
  return *number;
}

bench::Work work_from(const char* name, nb::handle callable) {
  if (callable.is_none()) return {};
  if (PyCallable_Check(callable.ptr()) == 0) refuse_type(name, "a callable", callable);
  return [callable] {
    with_gil([&] {
      callable();
      if (PyErr_CheckSignals() != 0) throw nb::python_error{};
    });
  };
}

nb::tuple to_tuple(const Extents& extents) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(std::ssize(extents)));
  if (!tuple.is_valid()) throw nb::python_error{};
  Py_ssize_t index = 0;
  for (const std::int64_t value : extents) PyTuple_SetItem(tuple.ptr(), index++, nb::int_{value}.release().ptr());
  return tuple;
}

}  // namespace kiln::python
