#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <span>
#include <string>
#include <type_traits>

#include <kiln/dtype.hpp>

namespace kiln {

inline constexpr std::size_t max_rank = 8;

/// In place of a device number: whichever GPU the stream or the current context belongs to.
inline constexpr int any_device = -1;

/// A shape or its strides: up to max_rank integers, held in place.
class Extents {
 public:
  Extents() = default;

  template <std::integral... Ints>
    requires(sizeof...(Ints) >= 1 && sizeof...(Ints) <= max_rank)
  Extents(Ints... values) : values_{static_cast<std::int64_t>(values)...}, size_{sizeof...(Ints)} {}

  template <std::ranges::sized_range Range>
    requires std::integral<std::ranges::range_value_t<Range>>
  Extents(const Range& values) {
    check_rank(std::ranges::size(values));
    for (const auto value : values) values_[size_++] = static_cast<std::int64_t>(value);
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] const std::int64_t* begin() const noexcept { return values_.data(); }
  [[nodiscard]] const std::int64_t* end() const noexcept { return values_.data() + size_; }
  [[nodiscard]] std::int64_t operator[](std::size_t axis) const noexcept { return values_[axis]; }
  [[nodiscard]] std::int64_t& operator[](std::size_t axis) noexcept { return values_[axis]; }
  bool operator==(const Extents&) const = default;

 private:
  static void check_rank(std::size_t rank);

  std::array<std::int64_t, max_rank> values_{};
  std::size_t size_ = 0;
};

class Buffer;

/// A view of anybody's GPU memory. It owns nothing. Strides count elements and may be zero or negative.
class Tensor {
 public:
  /// Row-major and contiguous.
  Tensor(void* data, DType dtype, const Extents& shape);
  Tensor(void* data, DType dtype, const Extents& shape, const Extents& strides, int device = any_device);

  /// Read-only.
  template <std::same_as<void> Void>
  Tensor(const Void* data, DType dtype, const Extents& shape) : Tensor{const_cast<void*>(data), dtype, shape} {
    read_only_ = true;
  }
  template <std::same_as<void> Void>
  Tensor(const Void* data, DType dtype, const Extents& shape, const Extents& strides, int device = any_device)
      : Tensor{const_cast<void*>(data), dtype, shape, strides, device} {
    read_only_ = true;
  }

  /// The memory would be gone by the next line.
  Tensor(const Buffer&& temporary) = delete;
  Tensor& operator=(const Buffer&& temporary) = delete;

  /// From a typed pointer. A pointer to const gives a read-only tensor.
  template <Element T>
  Tensor(T* data, const Extents& shape) : Tensor{const_cast<std::remove_const_t<T>*>(data), dtype_of<T>, shape} {
    read_only_ = std::is_const_v<T>;
  }
  template <Element T>
  Tensor(T* data, const Extents& shape, const Extents& strides, int device = any_device)
      : Tensor{const_cast<std::remove_const_t<T>*>(data), dtype_of<T>, shape, strides, device} {
    read_only_ = std::is_const_v<T>;
  }

  [[nodiscard]] void* data() const noexcept { return data_; }
  [[nodiscard]] DType dtype() const noexcept { return dtype_; }
  [[nodiscard]] const Extents& shape() const noexcept { return shape_; }
  [[nodiscard]] const Extents& strides() const noexcept { return strides_; }
  [[nodiscard]] std::size_t rank() const noexcept { return shape_.size(); }
  [[nodiscard]] int device() const noexcept { return device_; }
  [[nodiscard]] bool read_only() const noexcept { return read_only_; }

  /// The number of elements.
  [[nodiscard]] std::int64_t size() const noexcept { return size_; }
  [[nodiscard]] bool is_contiguous() const noexcept;

  /// The same tensor, marked as living on that GPU.
  [[nodiscard]] Tensor on_device(int device) const;

  /// Another view of the same memory, which starts `offset` elements from data(). Bounds are not checked.
  [[nodiscard]] Tensor as_strided(const Extents& shape, const Extents& strides, std::int64_t offset = 0) const;

  /// Its bytes from the first to the last, with any gaps, as a contiguous uint8 tensor.
  [[nodiscard]] Tensor memory() const;

  /// Whether the address ranges from first to last byte meet. Interleaved views count as overlapping.
  [[nodiscard]] bool may_overlap(const Tensor& other) const noexcept;

  /// False only if each element provably has an address of its own.
  [[nodiscard]] bool may_overlap_itself() const noexcept;

 private:
  void* data_;
  Extents shape_;
  Extents strides_;
  std::int64_t size_ = 0;
  std::int64_t first_byte_ = 0;  // Relative to data_, as is end_byte_.
  std::int64_t end_byte_ = 0;
  int device_;
  DType dtype_;
  bool read_only_ = false;
};

/// Such as "[2, 3]".
[[nodiscard]] std::string to_string(const Extents& extents);

/// Such as "float32[2, 3]".
[[nodiscard]] std::string to_string(const Tensor& tensor);

}  // namespace kiln
