#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <kiln/bench/timing.hpp>
#include <kiln/program.hpp>

// Autotuning. Link kiln::bench.

namespace kiln {

namespace detail {
class TunerState;
class TunedState;
}  // namespace detail

inline constexpr std::size_t max_candidates = 1000;

/// One way to launch a kernel.
struct Candidate {
  /// The kernel's last template arguments.
  std::vector<TemplateArgument> arguments{};
  Dim3 block{};
  /// One block's share of a launch's size. The grid covers the size with whole tiles, in whole clusters.
  Dim3 tile{};
  Bytes shared_bytes{};
  Dim3 cluster{};
};

/// Such as "<128, 4> block 128x4 tile 4".
[[nodiscard]] std::string to_string(const Candidate& candidate);

struct TunedConfig {
  Dim3 size{};
  /// Launches with the same template arguments and key share a choice. Empty means the size, rounded up to powers of 2.
  Extents key{};
  /// In place of the candidates' own.
  std::function<Bytes(const Candidate&)> shared_bytes{};
  StreamHandle stream = nullptr;
  bool cooperative = false;
  bool programmatic = false;

  // Only tuning calls these.

  /// Undoes all that a launch did. Without it, candidates run on copies of the tensors that they can write.
  bench::Work reset{};
  /// After one launch of a candidate: what is wrong with the result, or nothing.
  std::function<std::string()> check{};
};

/// How one candidate fared.
struct Attempt {
  Candidate candidate;
  double microseconds = bench::not_measured;
  /// Why it was skipped or rejected.
  std::string problem{};
};

struct Choice {
  enum class Origin : std::uint8_t { tuned, stored, untuned };

  /// With the template arguments that are not the candidates'.
  std::string kernel;
  int device;
  Extents key;
  Candidate candidate;
  Origin origin;
  /// Empty unless this process tried them.
  std::vector<Attempt> attempts{};
};

[[nodiscard]] std::string_view name_of(Choice::Origin origin);

/// A line for the choice, and one for each attempt.
[[nodiscard]] std::string to_string(const Choice& choice);

/// A kernel with all of its template arguments but the candidates'. It is valid for as long as its tuner lives.
class TunedVariant {
 public:
  /// Launches the best candidate. The first launch with a key finds which that is, in a cache or by timing them.
  template <class... Args>
  void launch(const TunedConfig& config, const Args&... arguments) const {
    const std::array<Argument, sizeof...(Args)> list{Argument{arguments}...};
    const auto tensor_at = [&](std::size_t index) { return tensor_among(index, arguments...); };
    // By reference, so that nothing is allocated.
    launch_with(config, list, std::cref(tensor_at));
  }

  /// Gives the argument with this index, which is a tensor.
  using TensorAt = std::function<Tensor(std::size_t index)>;

  /// For argument lists that are built at run time.
  void launch_with(const TunedConfig& config, std::span<const Argument> arguments, const TensorAt& tensor_at) const;

  [[nodiscard]] const std::string& expression() const noexcept;

 private:
  friend class detail::TunedState;

  explicit TunedVariant(detail::TunedState& state) : state_{&state} {}

  template <class First, class... Rest>
  static Tensor tensor_among(std::size_t index, const First& first, const Rest&... rest) {
    if constexpr (std::convertible_to<const First&, const Tensor&>) {
      if (index == 0) return first;
    }
    return tensor_among(index - 1, rest...);
  }
  [[noreturn]] static Tensor tensor_among(std::size_t /*index*/) { std::unreachable(); }

  detail::TunedState* state_;
};

/// A kernel and its candidates. Making one touches neither CUDA nor the disk. Copies share their choices, and any
/// thread can use them.
class Tuner {
 public:
  /// The default is a candidate too, and serves where nothing can be timed. Unless given, it is the first.
  Tuner(const Kernel& kernel, std::vector<Candidate> candidates,
        const std::optional<Candidate>& default_candidate = {});

  /// Takes the kernel's first template arguments.
  template <class... Args>
  [[nodiscard]] const TunedVariant& operator()(const Args&... arguments) const {
    const std::array<TemplateArgument, sizeof...(Args)> list{TemplateArgument{arguments}...};
    return specialize(list);
  }

  [[nodiscard]] const TunedVariant& specialize(std::span<const TemplateArgument> arguments) const;

  /// For a kernel whose template arguments, if any, are all the candidates'.
  template <class... Args>
  void launch(const TunedConfig& config, const Args&... arguments) const {
    specialize({}).launch(config, arguments...);
  }

  /// Those that this process has settled on, the earliest first.
  [[nodiscard]] std::vector<Choice> choices() const;

 private:
  std::shared_ptr<detail::TunerState> state_;
};

}  // namespace kiln
