#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <kiln/binary.hpp>

namespace kiln::detail {

/// The name expression whose lowered name describes this kernel's parameters.
[[nodiscard]] std::string signature_expression(const std::string& kernel);

[[nodiscard]] std::vector<Parameter> parse_signature(const std::string& lowered_name);

/// To and from the numbers that kiln/detail/signature.cuh defines.
[[nodiscard]] Parameter decode_parameter(std::uint64_t code, std::string type);
[[nodiscard]] std::uint64_t encode_parameter(const Parameter& parameter);

/// Whether `kernel` gave template arguments to a function that is no template, which NVRTC lets pass.
[[nodiscard]] bool drops_template_arguments(const std::string& kernel, const std::string& lowered_name);

/// Empty if it is no mangled name, or too long for the demangler.
[[nodiscard]] std::string demangle(const std::string& name);

}  // namespace kiln::detail
