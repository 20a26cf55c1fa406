#include <kiln/tensor.hpp>

#include <algorithm>
#include <cstdlib>

#include "core/fail.hpp"

namespace kiln {
namespace {

Extents row_major_strides(const Extents& shape) {
  Extents strides = shape;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    // The constructor reports an overflow.
    if (__builtin_mul_overflow(stride, std::max<std::int64_t>(shape[axis], 1), &stride)) stride = 1;
  }
  return strides;
}

}  // namespace

void Extents::check_rank(std::size_t rank) {
  if (rank > max_rank) detail::fail("a tensor has at most {} dimensions, not {}", max_rank, rank);
}

Tensor::Tensor(void* data, DType dtype, const Extents& shape) : Tensor{data, dtype, shape, row_major_strides(shape)} {}

Tensor::Tensor(void* data, DType dtype, const Extents& shape, const Extents& strides, int device)
    : data_{data}, shape_{shape}, strides_{strides}, device_{device}, dtype_{dtype} {
  const auto element_bytes = static_cast<std::int64_t>(size_of(dtype));
  if (shape.size() != strides.size()) {
    detail::fail("shape {} and strides {} differ in length", to_string(shape), to_string(strides));
  }
  if (device < any_device) detail::fail("{} is not a device number", device);
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; })) {
    detail::fail("shape {} has a negative extent", to_string(shape));
  }
  if (std::ranges::contains(shape, 0)) return;

  size_ = 1;
  end_byte_ = element_bytes;
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    std::int64_t reach = 0;
    std::int64_t& edge = strides[axis] < 0 ? first_byte_ : end_byte_;
    if (__builtin_mul_overflow(size_, shape[axis], &size_) ||
        __builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach) ||
        __builtin_mul_overflow(reach, element_bytes, &reach) || __builtin_add_overflow(edge, reach, &edge)) {
      detail::fail("a tensor of shape {} is too large to address", to_string(shape));
    }
  }
}

bool Tensor::is_contiguous() const noexcept {
  if (size_ == 0) return true;
  std::int64_t expected = 1;
  for (std::size_t axis = rank(); axis-- > 0;) {
    if (shape_[axis] != 1 && strides_[axis] != expected) return false;
    expected *= shape_[axis];
  }
  return true;
}

Tensor Tensor::on_device(int device) const {
  Tensor view{data_, dtype_, shape_, strides_, device};
  view.read_only_ = read_only_;
  return view;
}

Tensor Tensor::as_strided(const Extents& shape, const Extents& strides, std::int64_t offset) const {
  void* start = static_cast<std::byte*>(data_) + offset * static_cast<std::int64_t>(size_of(dtype_));
  Tensor view{start, dtype_, shape, strides, device_};
  view.read_only_ = read_only_;
  return view;
}

Tensor Tensor::memory() const {
  Tensor bytes = *this;
  bytes.dtype_ = DType::uint8;
  return bytes.as_strided(end_byte_ - first_byte_, 1, first_byte_);
}

bool Tensor::may_overlap(const Tensor& other) const noexcept {
  const auto distance = reinterpret_cast<std::intptr_t>(other.data_) - reinterpret_cast<std::intptr_t>(data_);
  return size_ > 0 && other.size_ > 0 && distance + other.first_byte_ < end_byte_ &&
         first_byte_ < distance + other.end_byte_;
}

bool Tensor::may_overlap_itself() const noexcept {
  if (size_ == 0) return false;
  // Addresses are distinct if each axis steps past all that the axes with smaller steps can reach.
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    if (shape_[axis] == 1) continue;
    const std::int64_t step = std::abs(strides_[axis]);
    std::int64_t reach = 0;
    for (std::size_t inner = 0; inner < rank(); ++inner) {
      const std::int64_t inner_step = std::abs(strides_[inner]);
      if (inner != axis && inner_step <= step) reach += (shape_[inner] - 1) * inner_step;
    }
    if (step <= reach) return true;
  }
  return false;
}

std::string to_string(const Extents& extents) { return fmt::format("[{}]", fmt::join(extents, ", ")); }

std::string to_string(const Tensor& tensor) { return std::string{name_of(tensor.dtype())} + to_string(tensor.shape()); }

}  // namespace kiln
