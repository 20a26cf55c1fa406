#include <kiln/template_argument.hpp>

#include <limits>

namespace kiln {
namespace {

constexpr std::uint64_t largest_signed = std::numeric_limits<std::int64_t>::max();

}  // namespace

std::variant<DType, bool, std::int64_t, std::uint64_t> TemplateArgument::value() const {
  if (kind_ == Kind::dtype) return static_cast<DType>(bits_);
  if (kind_ == Kind::flag) return bits_ != 0;
  if (kind_ == Kind::natural && bits_ > largest_signed) return bits_;
  return static_cast<std::int64_t>(bits_);
}

std::string TemplateArgument::spelling() const {
  if (kind_ == Kind::dtype) return std::string{device_type_of(static_cast<DType>(bits_))};
  if (kind_ == Kind::flag) return bits_ != 0 ? "true" : "false";
  if (kind_ == Kind::natural) return std::to_string(bits_) + (bits_ > largest_signed ? "ULL" : "");
  // The most negative number has no literal.
  if (bits_ == largest_signed + 1) return "(-" + std::to_string(largest_signed) + " - 1)";
  return std::to_string(static_cast<std::int64_t>(bits_));
}

}  // namespace kiln
