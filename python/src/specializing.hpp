#pragma once

#include <algorithm>
#include <array>
#include <new>
#include <span>
#include <unordered_map>
#include <vector>

#include <kiln/variant.hpp>

#include "core/fail.hpp"
#include "direct.hpp"
#include "values.hpp"

// What kernels and tuners share: they are called with template arguments, and the result has a launch method.

namespace kiln::python {

/// Converts Python's arguments into room on the stack, of which a call touches only the start.
template <class T>
class Converted {
 public:
  /// `convert` takes an index.
  template <class Convert>
  Converted(std::size_t count, const Convert& convert) : count_{count} {
    if (count > max_arguments) detail::fail("{} arguments are more than the limit of {}", count, max_arguments);
    for (std::size_t index = 0; index < count; ++index) new (room_.data() + index * sizeof(T)) T{convert(index)};
  }

  operator std::span<const T>() const { return {std::launder(reinterpret_cast<const T*>(room_.data())), count_}; }

 private:
  alignas(T) std::array<std::byte, max_arguments * sizeof(T)> room_;
  std::size_t count_;
};

/// The values of a launch's keywords, in the order of their names.
template <const auto& Names>
class Keywords {
  static constexpr auto spellings = Names;  // NOLINT(readability-redundant-parentheses): it sees some here

 public:
  Keywords(PyObject* names, PyObject* const* values) {
    static const auto known = [] {
      std::array<nb::handle, spellings.size()> interned;
      std::ranges::transform(spellings, interned.begin(), PyUnicode_InternFromString);
      return interned;
    }();
    for (Py_ssize_t i = 0, count = names != nullptr ? Py_SIZE(names) : 0; i < count; ++i) {
      const nb::handle name = PyTuple_GetItem(names, i);
      const auto* found = std::ranges::find(known, name.ptr(), [](nb::handle some) { return some.ptr(); });
      if (found == known.end()) found = std::ranges::find_if(known, [&](nb::handle some) { return some.equal(name); });
      if (found == known.end()) {
        throw nb::type_error(nb::str{"launch() got an unexpected keyword argument {!r}"}.format(name).c_str());
      }
      given_[static_cast<std::size_t>(found - known.begin())] = values[i];
    }
  }

  [[nodiscard]] nb::handle operator[](std::size_t keyword) const { return given_[keyword]; }
  [[nodiscard]] bool has(std::size_t keyword) const { return given_[keyword].is_valid(); }
  /// None counts as left out.
  [[nodiscard]] bool has_value(std::size_t keyword) const { return has(keyword) && !given_[keyword].is_none(); }
  [[nodiscard]] bool flag(std::size_t keyword) const {
    return has(keyword) && flag_from(spellings[keyword], given_[keyword]);
  }
  [[nodiscard]] std::optional<StreamHandle> stream(std::size_t keyword) const {
    return has_value(keyword) ? std::optional{stream_from(given_[keyword])} : std::nullopt;
  }

 private:
  std::array<nb::handle, spellings.size()> given_;
};

/// Objects that Python code made with __new__ alone hold nothing.
template <class T>
T& contents_of(PyObject* self) {
  if (!nb::inst_ready(self)) throw nb::type_error("kernels and variants come from kiln.Program and kiln.Tuner");
  return *nb::inst_ptr<T>(self);
}

/// The Python object of each variant that a kernel or tuner was asked for.
struct KnownVariants {
  std::unordered_map<const void*, nb::object> all;
  /// The latest call's, since the next one tends to pass the very same objects.
  std::vector<nb::object> last_arguments;
  nb::object last;
};

template <class Object>
[[gnu::noinline]] nb::object find_variant(Object& self, nb::handle values, std::size_t count) {
  const auto value = [&](std::size_t index) { return PyTuple_GetItem(values.ptr(), static_cast<Py_ssize_t>(index)); };
  const Converted<TemplateArgument> arguments{
      count, [&](std::size_t index) { return template_argument_from(index + 1, value(index)); }};
  const auto& variant = self.family.specialize(arguments);
  auto& [all, last_arguments, last] = self.known;
  nb::object& object = all[&variant];
  if (!object.is_valid()) object = self.object_for(variant);

  last.reset();
  last_arguments.clear();
  for (std::size_t index = 0; index < count && keeps_its_meaning(value(index)); ++index) {
    last_arguments.push_back(nb::borrow(value(index)));
  }
  if (last_arguments.size() == count) last = object;
  return object;
}

/// The tp_call of an object with a `family` to specialize, its `known` variants, and `object_for` one of them.
template <class Object>
PyObject* specialize(PyObject* self, PyObject* values, PyObject* keywords) {
  return guarded([&] {
    if (keywords != nullptr && PyDict_Size(keywords) > 0) throw nb::type_error("template arguments go by position");
    auto& object = contents_of<Object>(self);
    const KnownVariants& known = object.known;
    const auto count = static_cast<std::size_t>(Py_SIZE(values));
    Py_ssize_t index = 0;
    const auto is_next = [&](nb::handle last) { return last.ptr() == PyTuple_GetItem(values, index++); };
    const bool is_repeat = known.last.is_valid() && count == known.last_arguments.size() &&
                           std::ranges::all_of(known.last_arguments, is_next);
    return is_repeat ? known.last : find_variant(object, values, count);
  });
}

/// A table of the one method, for which `Launch` takes the object, the arguments and the keywords.
template <class Object, auto Launch>
PyMethodDef* launch_method(const char* doc) {
  const auto call = [](PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* names) {
    return guarded([&] {
      Launch(contents_of<Object>(self), {values, values + count}, {names, values + count});
      return nb::none();
    });
  };
  static std::array<PyMethodDef, 2> table{{{"launch", as_method(+call), METH_FASTCALL | METH_KEYWORDS, doc}, {}}};
  return table.data();
}

/// For classes whose objects never change, so that a model that holds one can be copied.
inline void copy_as_itself(nb::handle type) {
  for (const char* copy : {"__copy__", "__deepcopy__"}) {
    nb::cpp_function_def([](const nb::object& self, const nb::args& /*memo*/) { return self; }, nb::scope(type),
                         nb::name(copy), nb::is_method());
  }
}

}  // namespace kiln::python
