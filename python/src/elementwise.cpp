#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include <kiln/ops/elementwise.hpp>

#include "core/fail.hpp"
#include "direct.hpp"
#include "ops/promotion.hpp"
#include "values.hpp"

// Names, defaults and documentation are in kiln/_elementwise.py.

namespace kiln::python {
namespace {

struct Elementwise {
  ops::Elementwise op;
  /// For each output, unless it is left to the inputs.
  std::vector<std::optional<DType>> dtypes;
};

/// The caller's `out` if there is one, and else a new tensor.
template <class Layout>
std::pair<nb::object, Tensor> output_for(Call& call, const char* name, nb::handle out, std::optional<DType> dtype,
                                         const Layout& layout) {
  if (out.is_none()) {
    const ops::ResultLayout& result = layout();
    return call.allocate({nullptr, dtype.value_or(result.dtype), result.shape, result.strides});
  }
  const Tensor tensor = call.operand(name, out);
  if (dtype && tensor.dtype() != dtype)
    detail::fail("{} must be {}, not {}", call.describe({name}), name_of(*dtype), name_of(tensor.dtype()));
  return {nb::borrow(out), tensor};
}

nb::object elementwise(nb::handle self, nb::handle keywords, nb::handle may_be_recorded) {
  const auto& [op, dtypes] = nb::cast<const Elementwise&>(self);
  const std::vector<std::string>& output_names = op.outputs();
  Call call{"elementwise"};
  std::vector<nb::handle> outs(output_names.size(), nb::none());
  std::vector<ops::NamedOperand> operands;
  operands.reserve(nb::len(keywords) + outs.size());
  for (const auto [key, value] : nb::borrow<nb::dict>(keywords)) {
    if (may_be_recorded.ptr() == Py_True && !PyFloat_CheckExact(value.ptr()) && is_recorded(value)) return nb::none();
    const char* name = nb::cast<const char*>(key);
    if (const auto output = std::ranges::find(output_names, name); output != output_names.end()) {
      outs[static_cast<std::size_t>(output - output_names.begin())] = value;
    } else {
      operands.push_back({name, operand_from(call, name, value)});
    }
  }

  // The outputs that are given come first, since new ones follow their shape and order.
  nb::list results;
  for (const nb::handle out : outs) results.append(out);
  std::optional<ops::ResultLayout> layout;
  for (const bool is_new : {false, true}) {
    for (std::size_t index = 0; index < outs.size(); ++index) {
      if (outs[index].is_none() != is_new) continue;
      const auto [result, tensor] =
          output_for(call, output_names[index].c_str(), outs[index], dtypes[index],
                     [&, &op = op] { return layout ? *layout : layout.emplace(op.result_for(operands)); });
      results[index] = result;
      operands.push_back({output_names[index], tensor});
    }
  }
  call.launch([&, &op = op](StreamHandle stream) { op(operands, stream); });
  std::ranges::for_each(outs, after_writing);
  return outs.size() == 1 ? nb::object{results[0]} : nb::tuple{results};
}

nb::object add(nb::handle x, nb::handle y, nb::handle out, nb::handle may_be_recorded) {
  if (may_be_recorded.ptr() == Py_True && std::ranges::any_of(std::array{x, y, out}, is_recorded)) return nb::none();
  Call call{"add"};
  const ops::Operand one = operand_from(call, "x", x);
  const ops::Operand other = operand_from(call, "y", y);
  const auto output = output_for(call, "out", out, {}, [&] { return ops::add_result(one, other); });
  call.launch([&](StreamHandle stream) { ops::add(output.second, one, other, stream); });
  after_writing(out);
  return output.first;
}

nb::object square(nb::handle x, nb::handle out, nb::handle may_be_recorded) {
  if (may_be_recorded.ptr() == Py_True && (is_recorded(x) || is_recorded(out))) return nb::none();
  Call call{"square"};
  const Tensor input = call.operand("x", x);
  const auto output = output_for(call, "out", out, {}, [&] { return ops::square_result(input); });
  call.launch([&](StreamHandle stream) { ops::square(output.second, input, stream); });
  after_writing(out);
  return output.first;
}

std::string promoted(nb::handle tensors, nb::handle zero_dimensional, nb::handle scalars) {
  using detail::Promotion;
  Promotion promotion;
  for (const nb::handle dtype : tensors) promotion.add(dtype_from("dtype", dtype), Promotion::tensor);
  for (const nb::handle dtype : zero_dimensional)
    promotion.add(dtype_from("dtype", dtype), Promotion::zero_dimensional);
  for (const nb::handle dtype : scalars) promotion.add(dtype_from("dtype", dtype), Promotion::scalar);
  return std::string{name_of(promotion.result())};
}

}  // namespace

void bind_elementwise(nb::module_& module) {
  nb::class_<Elementwise>(module, "Elementwise")
      .def("__init__",
           [](Elementwise* self, const std::string& text, const std::vector<std::string>& outputs, nb::handle given) {
             std::vector<std::optional<DType>> dtypes;
             for (const nb::handle dtype : given)
               dtypes.push_back(dtype.is_none() ? std::nullopt : std::optional{dtype_from("dtype", dtype)});
             if (dtypes.size() != outputs.size())
               detail::fail("elementwise: there are {} dtypes for {} outputs", dtypes.size(), outputs.size());
             new (self) Elementwise{ops::Elementwise{text, outputs}, dtypes};
           })
      .def_prop_ro("dtypes", [](const Elementwise& self) {
        std::vector<std::string> names;
        for (const auto& dtype : self.dtypes) names.emplace_back(dtype ? name_of(*dtype) : "");
        return names;
      });
  module.def("promoted", promoted);
  static std::array functions{direct_function<add>("add"), direct_function<elementwise>("elementwise"),
                              direct_function<square>("square"), PyMethodDef{}};
  if (PyModule_AddFunctions(module.ptr(), functions.data()) != 0) throw nb::python_error{};
}

}  // namespace kiln::python
