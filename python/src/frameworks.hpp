#pragma once

#include <dlpack/dlpack.h>

#include <array>
#include <optional>

#include <kiln/stream.hpp>
#include <kiln/tensor.hpp>

#include "bindings.hpp"

namespace kiln::python {

/// Whether an op's result would have a derivative by a tensor. One that comes in steps has none to lose.
enum class Derivative : bool { expected, none };

/// How to deal with the tensors of one Python type. The rules are in its Framework of kiln/_frameworks.py; this holds
/// what lets a hot call go round that, since each Python frame costs a tenth of a launch.
class Framework {
 public:
  /// Null for what is no tensor.
  [[nodiscard]] static const Framework* of(nb::handle value);

  Framework(nb::handle type, nb::object adapter);

  /// Null if it has only __dlpack__.
  [[nodiscard]] const DLPackExchangeAPI* exchange() const { return exchange_; }

  [[nodiscard]] nb::object capsule(nb::handle value, StreamHandle stream) const;

  [[nodiscard]] StreamHandle current_stream(int device) const;
  [[nodiscard]] bool shares_streams_with(const Framework& other) const {
    return exchange_ == other.exchange_ && adapter_.is(other.adapter_);
  }

  /// Whether PyTorch must see an op on this tensor as an operator of its own.
  [[nodiscard]] bool is_recording(nb::handle value) const;

  /// Why an op cannot take the tensor; None if it can.
  [[nodiscard]] nb::object objection_to(nb::handle value, const Tensor& tensor, Derivative derivative) const;

  void after_writing(nb::handle value) const;

  /// A dense tensor by the quickest way, which uses the framework's current GPU. None if there is none.
  [[nodiscard]] nb::object allocate_quickly(const Tensor& model) const;

  /// A dense tensor of the same kind as `like`, with the model's strides if it can. None if there is no way to make
  /// one.
  [[nodiscard]] nb::object allocate(nb::handle like, const Tensor& model, int device) const;

 private:
  [[nodiscard]] bool is_torch() const { return !count_modes_.is_none(); }
  [[nodiscard]] nb::object allocate_by_exchange(const Extents& shape, DType dtype, int device) const;

  const DLPackExchangeAPI* exchange_;
  nb::object adapter_;
  // The rest is None but for PyTorch.
  nb::object count_modes_;
  nb::object forward_ad_;
  nb::object empty_strided_;
  /// By DType.
  std::array<nb::object, all_dtypes.size() + 1> dtypes_;
  bool dispatches_itself_ = false;

  struct ShapeTuples {
    Extents shape;
    Extents steps;
    nb::object sizes;
    nb::object strides;
  };
  /// Outputs tend to repeat a shape, whose tuples are then made once. By rank, so that scratch does not displace them.
  mutable std::array<ShapeTuples, max_rank + 1> last_shapes_;
};

[[nodiscard]] DLDataType to_dlpack(DType dtype);
[[nodiscard]] std::optional<DType> from_dlpack(DLDataType type);

}  // namespace kiln::python
