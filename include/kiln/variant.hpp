#pragma once

#include <array>
#include <cstddef>
#include <future>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/argument.hpp>
#include <kiln/binary.hpp>
#include <kiln/launch_config.hpp>
#include <kiln/target.hpp>
#include <kiln/tensor.hpp>

struct CUfunc_st;

namespace kiln {

class Variant;

namespace detail {
class Module;
class ProgramState;
struct Context;
struct Recipe;
/// Loads it in the context, which is current, unless no cache holds it and it cannot be compiled.
bool is_available(const Variant& variant, const Context& context);
Recipe recipe_of(const Variant& variant);
/// The context is current, and is the one that the launch belongs in.
void launch_in(const Context& context, const Variant& variant, const LaunchConfig& config,
               std::span<const Argument> arguments);
}  // namespace detail

inline constexpr std::size_t max_arguments = 512;

struct Resources {
  int registers = 0;
  std::size_t static_shared_bytes = 0;
  /// Stack and spills, for each thread.
  std::size_t local_bytes = 0;
  int max_block_size = 0;
};

/// A kernel with all of its template arguments. Cheap to copy, and safe to use from any thread.
/// It is compiled, or read from the cache, when first needed. Queries answer for the current GPU.
class Variant {
 public:
  /// A copy keeps the program alive.
  Variant(const Variant& other);
  Variant& operator=(const Variant& other);
  ~Variant() = default;

  template <class... Args>
  void launch(const LaunchConfig& config, const Args&... arguments) const {
    const std::array<Argument, sizeof...(Args)> list{Argument{arguments}...};
    launch_with(config, list);
  }

  /// For argument lists that are built at run time.
  void launch_with(const LaunchConfig& config, std::span<const Argument> arguments) const;

  /// Compiles into the cache, or reads from it. Needs no GPU.
  Binary compile(const Target& target) const;  // NOLINT(modernize-use-nodiscard): filling the cache is a use

  /// Why compile() would not find it in a cache, such as "the header a.h changed". Empty if it would.
  [[nodiscard]] std::vector<std::string> explain_miss(const Target& target) const;

  /// Does now what the first launch on the current GPU would do.
  void load() const;

  /// Such as "scale_rows<float, 128>".
  [[nodiscard]] const std::string& expression() const noexcept;

  [[nodiscard]] Resources resources() const;

  /// How many blocks of this shape fit on one multiprocessor at once.
  [[nodiscard]] int blocks_per_multiprocessor(int block_size, Bytes shared_bytes = 0) const;

  /// The block size that keeps the most threads resident.
  [[nodiscard]] int best_block_size(Bytes shared_bytes = 0) const;

  /// How many clusters of this configuration fit on the GPU at once.
  [[nodiscard]] int active_clusters(const LaunchConfig& config) const;

  /// A __device__ or __constant__ variable, as a 1-D tensor of that dtype.
  [[nodiscard]] Tensor variable(std::string_view name, DType dtype = DType::uint8) const;

  /// The CUfunction in the current context. The code then stays loaded for the life of the process.
  [[nodiscard]] CUfunc_st* native_handle() const;

 private:
  friend class detail::Module;
  friend bool detail::is_available(const Variant& variant, const detail::Context& context);
  friend detail::Recipe detail::recipe_of(const Variant& variant);
  friend void detail::launch_in(const detail::Context& context, const Variant& variant, const LaunchConfig& config,
                                std::span<const Argument> arguments);
  friend std::vector<Variant> together(const std::vector<Variant>& variants);

  Variant(detail::Module& module, std::size_t index) : module_{&module}, index_{index} {}

  detail::Module* module_;
  std::size_t index_;
  /// Null in the original, which the program owns. Lookups return that one, and so count no references.
  std::shared_ptr<detail::ProgramState> owner_;
};

/// The same variants of one program, compiled into one binary, so that they share its variables.
[[nodiscard]] std::vector<Variant> together(const std::vector<Variant>& variants);

/// Loads the variants for the current GPU on other threads. A launch waits only for the variant that it needs.
/// It carries on past a failure, which get() then throws. The future's destructor waits for the end.
[[nodiscard]] std::future<void> warm(std::vector<Variant> variants);

}  // namespace kiln
