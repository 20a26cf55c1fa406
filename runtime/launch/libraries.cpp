#include "launch/libraries.hpp"

#include <algorithm>

#include <kiln/settings.hpp>

#include "core/busy.hpp"
#include "core/fail.hpp"
#include "core/warning.hpp"
#include "cuda/nvrtc.hpp"

namespace kiln::detail {
namespace {

bool has_no_templates(const Entry& entry) {
  return std::ranges::none_of(entry.binary.kernels, [](const auto& kernel) { return kernel.expression.contains('<'); });
}

bool can_serve(const Library& library, const Entry& wanted) {
  const auto has_kernel = [&](const KernelSymbol& kernel) {
    return library.symbols.functions.contains(kernel.mangled_name);
  };
  return has_no_templates(library.entry) && library.entry.key.target == wanted.key.target &&
         library.entry.key.dependencies == wanted.key.dependencies &&
         std::ranges::all_of(wanted.binary.kernels, has_kernel);
}

std::string kernel_name(const Library& library) {
  const std::string& expression = library.entry.binary.kernels.front().expression;
  return expression.substr(0, expression.find('<'));
}

/// If two kernels each have a copy of a variable that is there to be written, that is likely a mistake.
std::string unshared_variable_warning(const Library& library, const std::deque<Library>& others) {
  const auto variable =
      std::ranges::find_if(library.symbols.variables, [](const auto& item) { return item.second.awaits_writes; });
  if (variable == library.symbols.variables.end()) return {};
  const auto other = std::ranges::find_if(others, [&](const Library& earlier) {
    return kernel_name(earlier) != kernel_name(library) && earlier.symbols.variables.contains(variable->first);
  });
  if (other == others.end()) return {};
  return fmt::format(
      "{} and {} each have their own copy of the variable {}; to share it, launch them through kiln::together",
      kernel_name(*other), kernel_name(library), variable->first);
}

/// The compiler's path, if it is the one in use; otherwise the entry's.
std::string origin_of(const Entry& entry) try {
  const Settings chosen = settings();
  const Target target{entry.key.target};
  const Nvrtc& nvrtc = Nvrtc::find(chosen.nvrtc, target);
  return nvrtc.identity() == entry.key.toolchain.compiler ? nvrtc.file() : entry.binary.cache_file;
} catch (const UnavailableError&) {
  return entry.binary.cache_file;
}

void check_driver_can_load(const Entry& entry) {
  const CudaVersion installed = driver_version().value_or(CudaVersion{});
  if (installed.major >= entry.binary.nvrtc_version.major) return;
  fail<VersionError>(
      "the driver supports CUDA {0}, so it cannot load code from NVRTC {1} ({2}); it supports NVRTC {3}.x. Update the "
      "driver (CUDA 13 needs 580), or compile with NVRTC {3}: pip install nvidia-cuda-nvrtc-cu{3}, and set KILN_NVRTC "
      "to it",
      to_string(installed), to_string(entry.binary.nvrtc_version), origin_of(entry), installed.major);
}

}  // namespace

Tensor Library::variable(const std::string& name, DType dtype, int device) const {
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  check(driver().library_global(&address, &bytes, handle, symbols.variables.at(name).mangled_name.c_str()),
        "find a variable");
  if (bytes % size_of(dtype) != 0) fail("{} has {} bytes, which is no whole number of {}", name, bytes, name_of(dtype));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's pointers are integers
  return {reinterpret_cast<void*>(address), dtype, bytes / size_of(dtype), 1, device};
}

Libraries::~Libraries() {
  const Driver* cuda = usable_driver.load();
  if (cuda == nullptr || loaded_.empty() || is_pinned()) return;
  const OutsideCapture outside;
  for (const Library& library : loaded_) cuda->unload_library(library.handle);
}

const Library& Libraries::load(Entry entry) {
  check_driver_can_load(entry);
  const Library* result = nullptr;
  std::string warning;
  {
    const Lock lock{mutex_};
    if (has_no_templates(entry)) {
      const auto found =
          std::ranges::find_if(loaded_, [&](const Library& library) { return can_serve(library, entry); });
      if (found != loaded_.end()) return *found;
    }
    Library library{.entry = std::move(entry), .handle = nullptr, .symbols = {}};
    library.symbols = read_symbols(library.entry.binary.cubin);
    check(driver().load_library(&library.handle, library.entry.binary.cubin.data(), nullptr, nullptr, 0, nullptr,
                                nullptr, 0),
          "load " + library.entry.binary.kernels.front().expression);
    warning = unshared_variable_warning(library, loaded_);
    result = &loaded_.emplace_back(std::move(library));
  }
  if (!warning.empty()) warn_once(warning, warning);
  return *result;
}

}  // namespace kiln::detail
