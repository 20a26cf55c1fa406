#include "compile/signature.hpp"

#include <cxxabi.h>

#include <bit>
#include <charconv>
#include <cstdlib>
#include <memory>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace kiln::detail {
namespace {

constexpr std::uint64_t vector_bit = 1 << 8;
constexpr std::uint64_t pointer_bit = 1 << 9;
constexpr std::uint64_t const_bit = 1 << 10;

/// The checks rest on these numbers alone, since the demangler gives up on long names.
std::vector<std::uint64_t> parameter_codes(std::string_view mangled) {
  constexpr std::string_view start = "__kiln_codesIJ";
  const auto at = mangled.find(start);
  if (at == std::string_view::npos) fail<Error>("cannot read the kernel signature {}", mangled);
  mangled.remove_prefix(at + start.size());
  std::vector<std::uint64_t> codes;
  // Each is spelled Ly<digits>E.
  while (mangled.starts_with("Ly")) {
    const auto parsed = std::from_chars(mangled.data() + 2, mangled.data() + mangled.size(), codes.emplace_back());
    mangled.remove_prefix(static_cast<std::size_t>(parsed.ptr - mangled.data()) + 1);
  }
  return codes;
}

std::vector<std::string> parameter_types(const std::string& mangled) {
  const std::string text = demangle(mangled);
  // The demangled form is ...__kiln_codes<...>, __kiln_parameter<A>, __kiln_parameter<B> >*>
  auto types = split(text.substr(0, text.rfind(">*>")), ", __kiln_parameter<");
  if (!types.empty()) types.erase(types.begin());
  for (auto& type : types) {
    type.erase(type.rfind('>'));
    if (type.ends_with(' ')) type.pop_back();
  }
  return types;
}

}  // namespace

std::string signature_expression(const std::string& kernel) {
  return "&__kiln_signature<decltype(__kiln_describe(&" + kernel + "))>";
}

std::vector<Parameter> parse_signature(const std::string& lowered_name) {
  const auto codes = parameter_codes(lowered_name);
  auto types = parameter_types(lowered_name);
  types.resize(codes.size());
  std::vector<Parameter> parameters;
  for (std::size_t i = 0; i < codes.size(); ++i) parameters.push_back(decode_parameter(codes[i], types[i]));
  return parameters;
}

Parameter decode_parameter(std::uint64_t code, std::string type) {
  auto dtype = static_cast<std::uint8_t>(code);
  if (dtype > all_dtypes.size()) dtype = 0;
  return {.type = std::move(type),
          .is_pointer = (code & pointer_bit) != 0,
          .is_const = (code & const_bit) != 0,
          .is_vector = (code & vector_bit) != 0 && dtype != 0,
          .dtype = dtype != 0 ? std::optional{std::bit_cast<DType>(dtype)} : std::nullopt,
          .size = static_cast<std::uint32_t>(code >> 32),
          .alignment = std::max(std::uint32_t{1}, static_cast<std::uint32_t>(code) >> 16)};
}

std::uint64_t encode_parameter(const Parameter& parameter) {
  return std::uint64_t{parameter.size} << 32 | std::uint64_t{parameter.alignment} << 16 |
         (parameter.is_const ? const_bit : 0) | (parameter.is_pointer ? pointer_bit : 0) |
         (parameter.is_vector ? vector_bit : 0) | static_cast<std::uint64_t>(parameter.dtype.value_or(DType{}));
}

bool drops_template_arguments(const std::string& kernel, const std::string& lowered_name) {
  const std::size_t bracket = kernel.find('<');
  if (bracket == std::string::npos) return false;
  if (!lowered_name.starts_with("_Z")) return true;
  const std::string name = kernel.substr(0, bracket);
  const std::string text = demangle(lowered_name);
  return text.contains(name + "(") && !text.contains(name + "<");
}

std::string demangle(const std::string& name) {
  if (!name.starts_with("_Z")) return {};
  const std::unique_ptr<char, void (*)(void*)> text{abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr),
                                                    std::free};
  return text ? text.get() : "";
}

}  // namespace kiln::detail
