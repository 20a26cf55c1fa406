#include "call.hpp"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <bit>
#include <span>

#include <kiln/device.hpp>

#include "core/fail.hpp"
#include "values.hpp"

namespace kiln::python {

using detail::fail;

std::string Call::describe(Place place) const {
  return place.name != nullptr ? fmt::format("{}: {}", callee_, place.name)
                               : fmt::format("argument {} of {}", place.position, callee_);
}

const Framework& Call::framework_of(Place place, nb::handle value) const {
  const Framework* framework = Framework::of(value);
  if (framework == nullptr) refuse_type(describe(place), "a tensor", value);
  return *framework;
}

Call::Exported Call::from_capsule(Place place, nb::handle value, const Framework& framework) {
  constexpr const char* versioned = "dltensor_versioned";
  // Left unconsumed, the capsule releases the tensor when it goes.
  keep(framework.capsule(value, stream_.value_or(nullptr)));
  PyObject* capsule = kept_.back().ptr();
  if (PyCapsule_IsValid(capsule, versioned) == 0) {
    const auto* managed = static_cast<const DLManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
    if (managed == nullptr) throw nb::python_error{};
    return {managed->dl_tensor};
  }
  const auto& managed = *static_cast<const DLManagedTensorVersioned*>(PyCapsule_GetPointer(capsule, versioned));
  if (managed.version.major != DLPACK_MAJOR_VERSION) fail("{} has DLPack {}", describe(place), managed.version.major);
  // What is written to a copy would be lost.
  return {managed.dl_tensor, (managed.flags & (DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED)) != 0};
}

Call::Exported Call::export_tensor(Place place, nb::handle value, const Framework& framework) {
  Exported exported;
  try {
    // A table need not have this function.
    const auto borrow =
        framework.exchange() != nullptr ? framework.exchange()->dltensor_from_py_object_no_sync : nullptr;
    if (borrow == nullptr) {
      exported = from_capsule(place, value, framework);
    } else if (borrow(value.ptr(), &exported.raw) != 0) {
      throw nb::python_error{};
    }
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) throw;
    const std::string reason = nb::str{error.value()}.c_str();
    nb::raise_from(error, PyExc_TypeError, "%s is no plain GPU tensor: %s", describe(place).c_str(),
                   reason.substr(0, reason.find('\n')).c_str());
  }
  const DLDeviceType memory = exported.raw.device.device_type;
  if (memory != kDLCUDA && memory != kDLCUDAManaged) {
    fail("{} must be on a CUDA GPU, but is on {}", describe(place),
         memory == kDLCPU || memory == kDLCUDAHost ? "the CPU" : "another kind of device");
  }
  const auto dtype = from_dlpack(exported.raw.dtype);
  if (!dtype) {
    throw nb::type_error(
        fmt::format("{} has a dtype that Kiln lacks; view it as integers of the same size", describe(place)).c_str());
  }
  if (exported.raw.data == nullptr && std::count(exported.raw.shape, exported.raw.shape + exported.raw.ndim, 0) == 0) {
    fail("{} has no memory of its own", describe(place));
  }
  exported.dtype = *dtype;
  if (exported.raw.data != nullptr) exported.data = static_cast<char*>(exported.raw.data) + exported.raw.byte_offset;
  return exported;
}

Tensor Call::view(Place place, nb::handle value, const Framework& framework) {
  const auto [raw, read_only, dtype, data] = export_tensor(place, value, framework);
  const auto rank = static_cast<std::size_t>(raw.ndim);
  if (rank > max_rank) fail("{} has {} dimensions; the limit is {}", describe(place), rank, max_rank);
  const Extents shape{std::span{raw.shape, rank}};
  // Before DLPack 1.2, a contiguous tensor could leave its strides out.
  Extents strides =
      raw.strides != nullptr ? Extents{std::span{raw.strides, rank}} : Tensor{data, dtype, shape}.strides();
  // CuPy divides a negative stride in bytes as if it were unsigned, which clears its top bits.
  const int cleared = std::countr_zero(size_of(dtype));
  for (std::size_t axis = 0; axis < rank; ++axis) strides[axis] = strides[axis] << cleared >> cleared;
  if (read_only) return {static_cast<const void*>(data), dtype, shape, strides, raw.device.device_id};
  return {data, dtype, shape, strides, raw.device.device_id};
}

void Call::join(Place place, nb::handle value, const Framework& framework, int device) {
  if (framework_ == nullptr) {
    first_place_ = place;
    first_ = value;
    framework_ = &framework;
    device_ = device;
    if (!stream_is_chosen_) stream_ = framework.current_stream(device);
    return;
  }
  const auto first = [&] {
    return first_place_.name != nullptr ? first_place_.name : fmt::format("argument {}", first_place_.position);
  };
  if (device != device_) fail("{} is on GPU {}, but {} is on GPU {}", describe(place), device, first(), device_);
  if (!stream_is_chosen_ && !framework.shares_streams_with(*framework_) &&
      framework.current_stream(device) != stream_) {
    fail("{} and {} are from frameworks whose current streams differ; make one stream current in both", describe(place),
         first());
  }
}

Argument Call::pointer(Place place, nb::handle value, const Framework& framework) {
  const Exported exported = export_tensor(place, value, framework);
  Argument argument{exported.data};
  argument.kind = Argument::Kind::tensor;
  argument.dtype = exported.dtype;
  argument.read_only = exported.read_only;
  argument.device = exported.raw.device.device_id;
  join(place, value, framework, argument.device);
  return argument;
}

Tensor Call::operand(const char* name, nb::handle value, Derivative derivative) {
  const Framework& framework = framework_of({name}, value);
  Tensor tensor = view({name}, value, framework);
  join({name}, value, framework, tensor.device());
  const nb::object objection = framework.objection_to(value, tensor, derivative);
  if (!objection.is_none()) fail("{} {}", describe({name}), nb::cast<std::string_view>(objection));
  return tensor;
}

std::optional<std::pair<nb::object, Tensor>> Call::try_to_allocate(const Tensor& model) {
  const Place place{"the new output"};
  // Asking the driver for the current GPU is quicker than asking the framework, which nearly always agrees.
  if (const nb::object made = current_device() == device_ ? framework_->allocate_quickly(model) : nb::none();
      !made.is_none()) {
    const Tensor tensor = view(place, made, framework_of(place, made));
    if (tensor.device() == device_) return {{made, tensor}};
  }
  const nb::object made = framework_->allocate(first_, model, device_);
  if (made.is_none()) return std::nullopt;
  return {{made, view(place, made, framework_of(place, made))}};
}

std::pair<nb::object, Tensor> Call::allocate(const Tensor& model) {
  if (framework_ == nullptr) throw nb::type_error(fmt::format("{}: an operand must be a tensor", callee_).c_str());
  if (auto made = try_to_allocate(model)) return *std::move(made);
  throw nb::type_error(
      fmt::format("{}: Kiln cannot allocate a {}; pass out=", callee_, nb::inst_name(first_).c_str()).c_str());
}

std::optional<Tensor> Call::scratch(std::int64_t bytes) {
  auto made = try_to_allocate({nullptr, DType::float32, ceil_div(bytes, sizeof(float))});
  if (!made) return std::nullopt;
  keep(std::move(made->first));
  return made->second;
}

StreamHandle Call::stream() {
  if (!stream_) stream_ = stream_from(helper("ambient_stream")());
  return *stream_;
}

bool is_recorded(nb::handle value) {
  const Framework* framework = value.is_none() ? nullptr : Framework::of(value);
  return framework != nullptr && framework->is_recording(value);
}

void after_writing(nb::handle output) {
  if (!output.is_none()) Framework::of(output)->after_writing(output);
}

}  // namespace kiln::python
