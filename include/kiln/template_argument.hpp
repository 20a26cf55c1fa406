#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <type_traits>
#include <variant>

#include <kiln/dtype.hpp>

namespace kiln {

/// A run-time dtype, integer or flag that becomes a template argument of a kernel.
class TemplateArgument {
 public:
  constexpr TemplateArgument(DType dtype) : bits_{static_cast<std::uint64_t>(dtype)}, kind_{Kind::dtype} {}

  template <std::integral T>
  constexpr TemplateArgument(T value) : bits_{static_cast<std::uint64_t>(value)} {
    if constexpr (std::same_as<T, bool>) kind_ = Kind::flag;
    if constexpr (std::signed_integral<T>) kind_ = value < 0 ? Kind::negative : Kind::natural;
  }

  /// Another enum stands for its integer.
  template <class T>
    requires std::is_enum_v<T>
  constexpr TemplateArgument(T value) : TemplateArgument{static_cast<std::underlying_type_t<T>>(value)} {}

  /// An integer is signed unless it is too large for that.
  [[nodiscard]] std::variant<DType, bool, std::int64_t, std::uint64_t> value() const;

  /// As device code spells it.
  [[nodiscard]] std::string spelling() const;

  [[nodiscard]] constexpr std::uint64_t hash() const noexcept { return bits_; }
  bool operator==(const TemplateArgument&) const = default;

 private:
  enum class Kind : std::uint8_t { dtype, flag, natural, negative };

  std::uint64_t bits_;
  Kind kind_ = Kind::natural;
};

}  // namespace kiln
