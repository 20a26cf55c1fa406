#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <kiln/argument.hpp>

#include "frameworks.hpp"

namespace kiln::python {

/// Which argument something is, for errors: by name, or else by position from 1.
struct Place {
  const char* name = nullptr;
  std::size_t position = 0;
};

/// The tensors of one launch or op, which it keeps valid, and the stream that the work belongs on.
class Call {
 public:
  /// `callee` must outlive it.
  explicit Call(const char* callee, std::optional<StreamHandle> stream = {})
      : callee_{callee}, stream_{stream}, stream_is_chosen_{stream.has_value()} {}

  /// For a kernel's pointer parameter.
  [[nodiscard]] Argument pointer(Place place, nb::handle value, const Framework& framework);

  /// With its shape and strides.
  [[nodiscard]] Tensor view(Place place, nb::handle value, const Framework& framework);

  /// For an op, which also refuses what autograd would need a backward pass for.
  [[nodiscard]] Tensor operand(const char* name, nb::handle value, Derivative derivative = Derivative::expected);

  /// A new tensor of the same framework and device as the first operand, from its allocator. The model is dense,
  /// and has no memory.
  [[nodiscard]] std::pair<nb::object, Tensor> allocate(const Tensor& model);

  /// Memory from there that lasts as long as the call. Nothing if the framework has no allocator.
  [[nodiscard]] std::optional<Tensor> scratch(std::int64_t bytes);

  /// The current stream of the tensors' framework, unless one was chosen.
  [[nodiscard]] StreamHandle stream();

  /// Gives `on_stream` that stream, without the GIL.
  template <class Launch>
  void launch(const Launch& on_stream) {
    StreamHandle chosen = stream();
    const ReleasedGil others_may_run;
    on_stream(chosen);
  }

  /// Such as "argument 2 of scale<float>".
  [[nodiscard]] std::string describe(Place place) const;

  void keep(nb::object object) { kept_.push_back(std::move(object)); }

 private:
  /// A GPU tensor. Its shape and strides last only until Python next runs.
  struct Exported {
    DLTensor raw{};
    bool read_only = false;
    DType dtype = DType::uint8;
    void* data = nullptr;
  };

  [[nodiscard]] const Framework& framework_of(Place place, nb::handle value) const;
  Exported from_capsule(Place place, nb::handle value, const Framework& framework);
  Exported export_tensor(Place place, nb::handle value, const Framework& framework);
  std::optional<std::pair<nb::object, Tensor>> try_to_allocate(const Tensor& model);
  void join(Place place, nb::handle value, const Framework& framework, int device);

  const char* callee_;
  std::optional<StreamHandle> stream_;
  bool stream_is_chosen_;
  // Of the first tensor.
  Place first_place_;
  nb::handle first_;
  const Framework* framework_ = nullptr;
  int device_ = any_device;
  std::vector<nb::object> kept_;
};

/// Then an op returns None, and its Python function calls PyTorch's operator.
[[nodiscard]] bool is_recorded(nb::handle value);

/// For an op's output that the caller may have given.
void after_writing(nb::handle output);

}  // namespace kiln::python
