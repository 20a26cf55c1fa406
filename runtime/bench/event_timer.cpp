#include "bench/event_timer.hpp"

#include <atomic>

#include <kiln/device.hpp>

#include "bench/statistics.hpp"
#include "core/fail.hpp"
#include "cuda/cupti.hpp"
#include "cuda/memory_driver.hpp"

namespace kiln::detail {

EventTimer::Event EventTimer::create_event() {
  CUevent event = nullptr;
  check(timing_driver().create_event(&event, CU_EVENT_DEFAULT), "create an event");
  return {event, timing_driver().destroy_event};
}

std::shared_ptr<EventTimer::Gate> EventTimer::create_gate() {
  return {allocate_mapped<Gate>(), memory_driver().free_host};
}

EventTimer::EventTimer(const bench::TimingOptions& options, StreamHandle stream, Reach reach)
    : options_{options}, stream_{stream}, stage_{options} {
  try {
    if (reach == Reach::all_streams) across_streams_.emplace();
  } catch (const VersionError&) {  // NOLINT(bugprone-empty-catch): the default stream still reaches the blocking ones
  }
}

void EventTimer::load_instruments() {
  instrument("gate")().load();
  instrument("pass")(true, false).load();
}

void EventTimer::rehearse(const std::function<void()>& enqueue) {
  stage_.prepare(stream_);
  synchronize();
  enqueue();
  synchronize();
}

Sample EventTimer::time(const std::function<void()>& enqueue) {
  // A slow or descheduled host only needs more patience, but work that waits for the GPU outlasts any.
  constexpr double most_patience = 2e6;
  for (;; patience_ *= 4) {
    stage_.prepare(stream_);
    if (const auto sample = time_behind_gate(enqueue, patience_)) return *sample;
    if (other_profiler_is_attached()) throw OtherProfiler{};
    if (patience_ * 4 > most_patience) break;
  }
  fail(
      "the work was not queued within {:.1f} s while the GPU was held, so events would count the host's time. It "
      "waits for the GPU, or makes a thousand launches, or CUDA_LAUNCH_BLOCKING is set. Use the gpu mode",
      patience_ / 1e6);
}

std::optional<Sample> EventTimer::time_launch(const std::function<void()>& enqueue) {
  // A thread that frees memory or loads code waits for the gate, and blocks launches meanwhile. So more patience would
  // only stall the program for longer.
  constexpr double patience = 5e3;
  constexpr int attempts = 16;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    stage_.prepare(stream_);
    if (const auto sample = time_behind_gate(enqueue, patience)) return sample;
  }
  return std::nullopt;
}

double EventTimer::empty_time() {
  std::vector<double> times;
  for (int attempt = 0; attempt < 7; ++attempt) {
    if (const auto sample = time_behind_gate([] {}, patience_)) times.push_back(sample->time);
  }
  return times.empty() ? 0 : quantile(times, 0.5);
}

std::optional<Sample> EventTimer::time_behind_gate(const std::function<void()>& enqueue, double patience) {
  const TimingDriver& cuda = timing_driver();
  const auto recorded = [](CUresult result) { check(result, "record an event"); };
  const auto open_gate = [&] { std::atomic_ref{gate_->is_open} = 1; };
  *gate_ = {};
  hold_.launch({.stream = stream_}, &gate_->is_open, &gate_->gave_up, static_cast<std::int64_t>(patience * 1000));
  double host = 0;
  try {
    recorded(cuda.record_event(start_.get(), stream_));
    if (across_streams_) recorded(across_streams_->wait(scope_.context().handle, start_.get()));
    host = host_time(options_, enqueue);
    if (across_streams_) {
      recorded(across_streams_->record(scope_.context().handle, joined_.get()));
      recorded(cuda.stream_wait(stream_, joined_.get(), CU_EVENT_WAIT_DEFAULT));
    }
    recorded(cuda.record_event(end_.get(), stream_));
  } catch (...) {
    open_gate();
    driver().synchronize_context();
    throw;
  }
  open_gate();
  synchronize();
  if (gate_->gave_up != 0) return std::nullopt;
  float milliseconds = 0;
  check(cuda.elapsed_time(&milliseconds, start_.get(), end_.get()), "read the events");
  return Sample{1000.0 * milliseconds, host};
}

}  // namespace kiln::detail
