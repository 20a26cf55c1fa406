#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "bench/sampler.hpp"
#include "bench/stage.hpp"
#include "cuda/timing_driver.hpp"

namespace kiln::detail {

/// Times work between two events. A gate holds the stream until all of the work is queued behind it.
class EventTimer {
 public:
  enum class Reach : std::uint8_t { the_stream, all_streams };

  EventTimer(const bench::TimingOptions& options, StreamHandle stream, Reach reach);

  /// Does now the compiling that the first timer would do.
  static void load_instruments();

  /// Sets the stage, and runs the work with no gate. A first call needs that, since loading a kernel waits for the GPU.
  void rehearse(const std::function<void()>& enqueue);

  [[nodiscard]] Sample time(const std::function<void()>& enqueue);

  /// For a single launch, in a program whose other threads go on. Nothing if it could never be queued behind the gate.
  [[nodiscard]] std::optional<Sample> time_launch(const std::function<void()>& enqueue);

  /// What the two events give with nothing between them.
  [[nodiscard]] double empty_time();

 private:
  using Event = std::shared_ptr<CUevent_st>;

  /// In host memory that the GPU reads and writes.
  struct Gate {
    int is_open;
    int gave_up;
  };

  static Event create_event();
  static std::shared_ptr<Gate> create_gate();

  /// Nothing if the gate gave up.
  std::optional<Sample> time_behind_gate(const std::function<void()>& enqueue, double patience);

  const bench::TimingOptions& options_;
  StreamHandle stream_;
  Stage stage_;
  ContextScope scope_{stream_};
  std::optional<ContextEvents> across_streams_;
  Event start_ = create_event();
  Event joined_ = create_event();
  Event end_ = create_event();
  std::shared_ptr<Gate> gate_ = create_gate();
  Kernel hold_ = instrument("gate");
  /// Microseconds.
  double patience_ = 2e4;
};

}  // namespace kiln::detail
