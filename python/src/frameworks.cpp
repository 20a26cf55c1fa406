#include "frameworks.hpp"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <string>
#include <unordered_map>

#include "core/fail.hpp"
#include "core/immortal.hpp"
#include "values.hpp"

namespace kiln::python {
namespace {

constexpr DLDataTypeCode code_of(DType dtype) {
  using enum DType;
  switch (dtype) {
    case bool_: return kDLBool;
    case bfloat16: return kDLBfloat;
    case float16:
    case float32:
    case float64: return kDLFloat;
    case uint8:
    case uint16:
    case uint32:
    case uint64: return kDLUInt;
    default: return kDLInt;
  }
}

/// Null unless the type has a table of this major version.
const DLPackExchangeAPI* exchange_of(nb::handle type) {
  constexpr const char* capsule_name = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), capsule_name) == 0) return nullptr;
  const auto* header = static_cast<const DLPackExchangeAPIHeader*>(PyCapsule_GetPointer(capsule.ptr(), capsule_name));
  while (header != nullptr && header->version.major != DLPACK_MAJOR_VERSION) header = header->prev_api;
  return reinterpret_cast<const DLPackExchangeAPI*>(header);
}

/// Also true of what is no int, which sends the caller the careful way.
bool is_above(nb::handle value, long bound) {
  int overflow = 0;
  return !PyLong_CheckExact(value.ptr()) || PyLong_AsLongAndOverflow(value.ptr(), &overflow) > bound;
}

nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

}  // namespace

DLDataType to_dlpack(DType dtype) {
  return {static_cast<std::uint8_t>(code_of(dtype)), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

std::optional<DType> from_dlpack(DLDataType type) {
  // By code, then by bytes.
  static const auto table = [] {
    std::array<std::array<std::optional<DType>, 9>, kDLBool + 1> dtypes{};
    for (const DType dtype : all_dtypes) dtypes[code_of(dtype)][size_of(dtype)] = dtype;
    return dtypes;
  }();
  if (type.code >= table.size() || type.bits > 64 || type.bits % 8 != 0 || type.lanes != 1) return std::nullopt;
  return table[type.code][type.bits / 8];
}

const Framework* Framework::of(nb::handle value) {
  // Each type is kept, so that no other takes its address.
  static detail::Immortal<std::unordered_map<PyObject*, std::optional<Framework>>> known;
  static std::pair<PyObject*, const Framework*> last;
  const nb::handle type = value.type();
  if (type.ptr() == last.first) return last.second;
  auto found = known.value.find(type.ptr());
  if (found == known.value.end()) {
    nb::object adapter = helper("framework_for")(type);
    auto framework = adapter.is_none() ? std::nullopt : std::optional{Framework{type, std::move(adapter)}};
    found = known.value.emplace(type.inc_ref().ptr(), std::move(framework)).first;
  }
  if (!found->second) return nullptr;
  last = {type.ptr(), &*found->second};
  return last.second;
}

Framework::Framework(nb::handle type, nb::object adapter) : exchange_{exchange_of(type)}, adapter_{std::move(adapter)} {
  const nb::object shortcuts = adapter_.attr("shortcuts")(type);
  const auto shortcut = [&](std::string_view name) { return shortcuts.attr("get")(name); };
  count_modes_ = shortcut("count_modes");
  forward_ad_ = shortcut("forward_ad");
  empty_strided_ = shortcut("empty_strided");
  dispatches_itself_ = shortcut("dispatches_itself").ptr() == Py_True;
  const nb::object holder = shortcut("dtypes");
  for (const DType dtype : all_dtypes) {
    dtypes_.at(static_cast<std::size_t>(dtype)) = nb::getattr(holder, nb::cast(name_of(dtype)), nb::none());
  }
}

nb::object Framework::capsule(nb::handle value, StreamHandle stream) const {
  static const nb::handle method = interned("export");
  return adapter_.attr(method)(value, reinterpret_cast<std::uintptr_t>(stream));
}

StreamHandle Framework::current_stream(int device) const {
  if (exchange_ == nullptr) {
    static const nb::handle method = interned("current_stream");
    return stream_from(adapter_.attr(method)(device));
  }
  void* stream = nullptr;
  if (exchange_->current_work_stream(kDLCUDA, device, &stream) != 0) throw nb::python_error{};
  return static_cast<StreamHandle>(stream);
}

bool Framework::is_recording(nb::handle value) const {
  if (!is_torch()) return false;
  // Under torch.jit.trace, sizes are tensors. That is quicker to see than it is to ask the tracer.
  static const nb::handle numel = interned("numel");
  return dispatches_itself_ || is_above(count_modes_(), 0) || !PyLong_CheckExact(value.attr(numel)().ptr());
}

nb::object Framework::objection_to(nb::handle value, const Tensor& tensor, Derivative derivative) const {
  if (!is_torch()) return nb::none();
  static const nb::handle requires_grad = interned("requires_grad");
  static const nb::handle level = interned("_current_level");
  // A lazily negated view is of a complex tensor's imaginary parts, and so has only even strides.
  const bool may_be_negated =
      std::ranges::all_of(tensor.strides(), [](std::int64_t stride) { return stride % 2 == 0; });
  const bool may_lose_derivative =
      derivative == Derivative::expected && (nb::getattr(value, requires_grad).ptr() != Py_False ||
                                             is_above(nb::getattr(forward_ad_, level, nb::none()), -1));
  return may_be_negated || may_lose_derivative ? adapter_.attr("objection_to")(value, may_lose_derivative) : nb::none();
}

void Framework::after_writing(nb::handle value) const {
  static const nb::handle method = interned("after_writing");
  adapter_.attr(method)(value);
}

nb::object Framework::allocate_quickly(const Tensor& model) const {
  if (empty_strided_.is_none()) return nb::none();
  ShapeTuples& last = last_shapes_[model.rank()];
  if (!last.sizes.is_valid() || model.shape() != last.shape || model.strides() != last.steps) {
    last = {model.shape(), model.strides(), to_tuple(model.shape()), to_tuple(model.strides())};
  }
  // Copies, since another thread may replace them during the call.
  return empty_strided_(nb::object{last.sizes}, nb::object{last.strides},
                        dtypes_[static_cast<std::size_t>(model.dtype())]);
}

nb::object Framework::allocate(nb::handle like, const Tensor& model, int device) const {
  static const nb::handle method = interned("empty");
  const nb::object made =
      adapter_.attr(method)(like, to_tuple(model.shape()), to_tuple(model.strides()), name_of(model.dtype()), device);
  return made.is_none() && exchange_ != nullptr ? allocate_by_exchange(model.shape(), model.dtype(), device) : made;
}

nb::object Framework::allocate_by_exchange(const Extents& shape, DType dtype, int device) const {
  Extents sizes = shape;
  DLTensor prototype{nullptr, {kDLCUDA, device}, static_cast<int>(shape.size()), to_dlpack(dtype), &sizes[0], nullptr,
                     0};
  std::string problem;
  const auto note = [](void* into, const char* /*kind*/, const char* message) {
    *static_cast<std::string*>(into) = message;
  };
  DLManagedTensorVersioned* managed = nullptr;
  if (exchange_->managed_tensor_allocator(&prototype, &managed, &problem, note) != 0) {
    detail::fail<Error>("cannot allocate {}{}: {}", name_of(dtype), to_string(shape), problem);
  }
  void* object = nullptr;
  if (exchange_->managed_tensor_to_py_object_no_sync(managed, &object) != 0) throw nb::python_error{};
  return nb::steal(static_cast<PyObject*>(object));
}

}  // namespace kiln::python
