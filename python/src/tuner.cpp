#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <kiln/tuner.hpp>

#include "launch.hpp"

namespace kiln::python {
namespace {

using namespace nb::literals;

struct TunedObject {
  /// It keeps the variant valid.
  Tuner owner;
  const TunedVariant* variant;
};

struct TunerObject {
  [[nodiscard]] nb::object object_for(const TunedVariant& variant) const {
    return nb::cast(TunedObject{family, &variant});
  }

  Tuner family;
  KnownVariants known{};
};

enum Keyword : std::uint8_t { size, key, shared_bytes, stream, cooperative, programmatic, reset, check };
constexpr std::array keyword_names{"size",        "key",          "shared_bytes", "stream",
                                   "cooperative", "programmatic", "reset",        "check"};

constexpr const char* launch_doc =
    "launch($self, /, *arguments, size, key=None, shared_bytes=None, stream=None, cooperative=False, "
    "programmatic=False, reset=None, check=None)\n--\n\n"
    "Launches the best candidate, with a grid that covers `size`. The first launch with a key finds which that is.";

std::function<Bytes(const Candidate&)> shared_bytes_from(nb::handle value) {
  if (PyCallable_Check(value.ptr()) == 0)
    return [bytes = integer_from("shared_bytes", value)](const Candidate& /*any*/) { return bytes; };
  return [value](const Candidate& candidate) {
    return with_gil([&] { return integer_from("shared_bytes", value(Candidate{candidate})); });
  };
}

std::string run_check(nb::handle callable) try {
  const nb::object verdict = callable();
  if (verdict.is_none()) return {};
  if (nb::isinstance<nb::str>(verdict)) return nb::cast<std::string>(verdict);
  // Whether a count or a list means right or wrong is anybody's guess.
  const nb::object flag = nb::hasattr(verdict, "item") ? verdict.attr("item")() : verdict;
  if (!PyBool_Check(flag.ptr())) refuse_type("the result of check", "a bool, a text or None", flag);
  return flag.is(Py_True) ? "" : "it returned False";
} catch (nb::python_error& error) {
  if (!error.matches(PyExc_AssertionError)) throw;
  return nb::repr(error.value()).c_str();
}

std::function<std::string()> check_from(nb::handle value) {
  if (PyCallable_Check(value.ptr()) == 0) refuse_type("check", "a callable", value);
  return [value] { return with_gil([&] { return run_check(value); }); };
}

void launch(const TunedVariant& variant, std::span<PyObject* const> values, const Keywords<keyword_names>& given) {
  if (!given.has(size)) throw nb::type_error("launch() needs size=");
  TunedConfig config{.size = dim3_from("size", given[size]),
                     .cooperative = given.flag(cooperative),
                     .programmatic = given.flag(programmatic)};
  if (given.has_value(key)) config.key = extents_from("key", given[key]);
  if (given.has_value(shared_bytes)) config.shared_bytes = shared_bytes_from(given[shared_bytes]);
  if (given.has_value(reset)) config.reset = work_from("reset", given[reset]);
  if (given.has_value(check)) config.check = check_from(given[check]);

  Call call{variant.expression().c_str(), given.stream(stream)};
  const Converted<Argument> arguments{values.size(),
                                      [&](std::size_t index) { return argument_from(call, index + 1, values[index]); }};
  config.stream = call.stream();
  const auto tensor_at = [&call, &values](std::size_t index) {
    return with_gil([&] { return call.view({.position = index + 1}, values[index], *Framework::of(values[index])); });
  };
  const ReleasedGil others_may_run;
  variant.launch_with(config, arguments, tensor_at);
}

void launch_tuned(const TunedObject& self, std::span<PyObject* const> values, const Keywords<keyword_names>& given) {
  launch(*self.variant, values, given);
}

void launch_tuner(const TunerObject& self, std::span<PyObject* const> values, const Keywords<keyword_names>& given) {
  launch(self.family(), values, given);
}

nb::tuple arguments_of(const Candidate& candidate) {
  nb::list values;
  for (const TemplateArgument& argument : candidate.arguments) {
    std::visit(
        [&]<class T>(T value) {
          if constexpr (std::same_as<T, DType>) {
            values.append(std::string{name_of(value)});
          } else {
            values.append(value);
          }
        },
        argument.value());
  }
  return nb::tuple{values};
}

template <Dim3 Candidate::* Field>
nb::tuple sizes_of(const Candidate& candidate) {
  const auto& [x, y, z] = candidate.*Field;
  return nb::make_tuple(x, y, z);
}

void bind_candidate(nb::module_& module) {
  nb::class_<Candidate>(module, "Candidate", "The last template arguments of a kernel, and a launch shape.")
      .def(
          "__init__",
          [](Candidate* self, const nb::args& values, nb::handle block, nb::handle tile, nb::handle shared,
             nb::handle cluster) {
            Candidate candidate{{},
                                dim3_from("block", block),
                                dim3_from("tile", tile),
                                integer_from("shared_bytes", shared),
                                dim3_from("cluster", cluster)};
            for (const nb::handle value : values)
              candidate.arguments.push_back(template_argument_from(candidate.arguments.size() + 1, value));
            new (self) Candidate{std::move(candidate)};
          },
          "arguments"_a, "block"_a, "tile"_a = 1, "shared_bytes"_a = 0, "cluster"_a = 1)
      .def_prop_ro("arguments", arguments_of)
      .def_prop_ro("block", sizes_of<&Candidate::block>)
      .def_prop_ro("tile", sizes_of<&Candidate::tile>)
      .def_prop_ro("cluster", sizes_of<&Candidate::cluster>)
      .def_prop_ro("shared_bytes", [](const Candidate& self) { return self.shared_bytes.count; })
      .def("__repr__", [](const Candidate& self) { return to_string(self); });
}

void bind_choice(nb::module_& module) {
  nb::class_<Attempt>(module, "Attempt", "How one candidate fared.")
      .def_ro("candidate", &Attempt::candidate)
      .def_ro("microseconds", &Attempt::microseconds)
      .def_prop_ro("problem", [](const Attempt& self) { return lenient_text(self.problem); });
  nb::class_<Choice>(module, "Choice", "The candidate that one key goes to.")
      .def_ro("kernel", &Choice::kernel)
      .def_ro("device", &Choice::device)
      .def_prop_ro("key", [](const Choice& self) { return to_tuple(self.key); })
      .def_ro("candidate", &Choice::candidate)
      .def_prop_ro("origin", [](const Choice& self) { return std::string{name_of(self.origin)}; })
      .def_ro("attempts", &Choice::attempts)
      .def("__repr__", [](const Choice& self) { return lenient_text(to_string(self)); });
}

}  // namespace

void bind_tuner(nb::module_& module) {
  bind_candidate(module);
  bind_choice(module);

  static const std::array<PyType_Slot, 2> tuned_slots{
      {{Py_tp_methods, launch_method<TunedObject, launch_tuned>(launch_doc)}, {}}};
  nb::class_<TunedObject>(module, "TunedVariant", "A kernel with all of its template arguments but the candidates'.",
                          nb::type_slots(tuned_slots.data()))
      .def_prop_ro("expression", [](const TunedObject& self) { return self.variant->expression(); });

  static const std::array<PyType_Slot, 3> tuner_slots{
      {{Py_tp_methods, launch_method<TunerObject, launch_tuner>(launch_doc)},
       {Py_tp_call, reinterpret_cast<void*>(specialize<TunerObject>)},
       {}}};
  nb::class_<TunerObject>(module, "Tuner",
                          "A kernel and its candidates. Calling it with the first template arguments gives a variant.",
                          nb::type_slots(tuner_slots.data()))
      .def(
          "__init__",
          [](TunerObject* self, const KernelObject& kernel, const nb::iterable& given,
             const std::optional<Candidate>& default_candidate) {
            std::vector<Candidate> candidates;
            for (const nb::handle candidate : given) {
              if (!nb::isinstance<Candidate>(candidate)) refuse_type("each candidate", "a kiln.Candidate", candidate);
              candidates.push_back(nb::cast<Candidate>(candidate));
              if (candidates.size() > max_candidates) break;
            }
            new (self) TunerObject{{kernel.family, std::move(candidates), default_candidate}};
          },
          "kernel"_a, "candidates"_a, nb::kw_only(), "default"_a = nb::none())
      .def(
          "choices", [](const TunerObject& self) { return self.family.choices(); },
          "Those that this process has settled on, the earliest first.");

  for (const char* name : {"Candidate", "Tuner", "TunedVariant"}) copy_as_itself(module.attr(name));
}

}  // namespace kiln::python
