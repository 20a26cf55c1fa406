#include "cuda/cupti.hpp"

#include <cupti_activity.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "core/fail.hpp"
#include "core/immortal.hpp"
#include "core/text.hpp"
#include "cuda/driver.hpp"
#include "cuda/locations.hpp"
#include "cuda/shared_library.hpp"

namespace kiln::detail {
namespace {

constexpr std::array traced_kinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMSET,
                                  CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2};
constexpr std::size_t buffer_bytes = std::size_t{1} << 20;

SharedLibrary open_cupti() {
  driver();
  const int newest_major = driver_version().value_or(CudaVersion{}).major;
  const auto search = find_cuda_library("cupti", {}, newest_major);
  if (search.file.empty()) {
    fail<UnavailableError>(
        "no CUPTI, which the gpu mode of timing needs and the others do not. Install the CUDA toolkit or NVIDIA's "
        "wheel (pip install "
        "nvidia-cuda-cupti), and put its folder on LD_LIBRARY_PATH if it is not found. Looked for libcupti.so.13 and "
        "libcupti.so.12 in:\n  {}",
        fmt::join(search.places_tried, "\n  "));
  }
  return SharedLibrary{search.file};
}

struct Cupti {
  SharedLibrary library = open_cupti();
  KILN_IMPORT(result_text, cuptiGetResultString);
  KILN_IMPORT(subscribe, cuptiSubscribe);
  KILN_IMPORT(unsubscribe, cuptiUnsubscribe);
  KILN_IMPORT(register_buffers, cuptiActivityRegisterCallbacks);
  KILN_IMPORT(enable, cuptiActivityEnable);
  KILN_IMPORT(disable, cuptiActivityDisable);
  KILN_IMPORT(flush, cuptiActivityFlushAll);
  KILN_IMPORT(next_record, cuptiActivityGetNextRecord);
  KILN_IMPORT(count_dropped, cuptiActivityGetNumDroppedRecords);

  /// CUPTI delivers buffers on a thread of its own.
  std::mutex delivery;
  std::vector<Activity> activities;
  bool lost_some = false;

  void check(CUptiResult result) const {
    if (result == CUPTI_SUCCESS) return;
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) throw OtherProfiler{};
    const char* text = "an unknown error";
    result_text(result, &text);
    fail<UnavailableError>("cannot trace the GPU: {} reports {}", library.file().string(), text);
  }
};

Cupti& cupti() {
  static Immortal<Cupti> instance;
  return instance.value;
}

/// Subscribing is how tools take turns with CUPTI; no callback is enabled.
CUpti_SubscriberHandle subscribe() {
  CUpti_SubscriberHandle subscriber = nullptr;
  const auto ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {};
  cupti().check(cupti().subscribe(&subscriber, ignore, nullptr));
  return subscriber;
}

void provide_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  *buffer = static_cast<std::uint8_t*>(std::malloc(buffer_bytes));
  *size = *buffer != nullptr ? buffer_bytes : 0;
  *max_records = 0;
}

/// Later releases of each record only add fields at its end.
template <class Record>
Activity read_as(const CUpti_Activity* any, Activity::Kind kind) {
  const auto& record = *reinterpret_cast<const Record*>(any);
  Activity activity{
      .kind = kind, .start = record.start, .end = record.end, .device = record.deviceId, .stream = record.streamId};
  if constexpr (requires { record.name; }) {
    activity.name = record.name != nullptr ? record.name : "kernel";
    activity.grid = {record.gridX, record.gridY, record.gridZ};
    activity.block = {record.blockX, record.blockY, record.blockZ};
    activity.registers = record.registersPerThread;
    activity.bytes =
        static_cast<std::uint64_t>(record.staticSharedMemory) + static_cast<std::uint64_t>(record.dynamicSharedMemory);
  } else {
    activity.name = kind == Activity::Kind::memset ? "memset" : "memcpy";
    activity.bytes = record.bytes;
  }
  return activity;
}

void read_record(const CUpti_Activity* record, std::vector<Activity>& into) {
  using enum Activity::Kind;
  switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: return into.push_back(read_as<CUpti_ActivityKernel9>(record, kernel));
    case CUPTI_ACTIVITY_KIND_MEMSET: return into.push_back(read_as<CUpti_ActivityMemset4>(record, memset));
    case CUPTI_ACTIVITY_KIND_MEMCPY: return into.push_back(read_as<CUpti_ActivityMemcpy5>(record, copy));
    case CUPTI_ACTIVITY_KIND_MEMCPY2: return into.push_back(read_as<CUpti_ActivityMemcpyPtoP4>(record, copy));
    default: return;
  }
}

void read_buffer(CUcontext context, std::uint32_t stream, std::uint8_t* buffer, std::size_t /*size*/,
                 std::size_t filled) {
  const std::lock_guard lock{cupti().delivery};
  std::size_t dropped = 0;
  cupti().count_dropped(context, stream, &dropped);
  try {
    CUpti_Activity* record = nullptr;
    while (cupti().next_record(buffer, filled, &record) == CUPTI_SUCCESS) read_record(record, cupti().activities);
  } catch (const std::bad_alloc&) {
    ++dropped;
  }
  cupti().lost_some |= dropped > 0;
  std::free(buffer);
}

}  // namespace

bool other_profiler_is_attached() {
  try {
    cupti().unsubscribe(subscribe());
    return false;
  } catch (const OtherProfiler&) {
    return true;
  } catch (const UnavailableError&) {
    return false;
  }
}

bool sanitizer_is_attached() { return !environment("NV_SANITIZER_INJECTION_PORT_BASE").empty(); }

ActivityTrace::ActivityTrace() : subscriber_{subscribe()} {
  try {
    cupti().check(cupti().register_buffers(provide_buffer, read_buffer));
    for (const auto kind : traced_kinds) cupti().check(cupti().enable(kind));
  } catch (...) {
    stop();
    throw;
  }
}

ActivityTrace::~ActivityTrace() { stop(); }

void ActivityTrace::stop() noexcept {  // NOLINT(bugprone-exception-escape): CUPTI is open by now
  for (const auto kind : traced_kinds) cupti().disable(kind);
  cupti().flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  cupti().unsubscribe(subscriber_);
  const std::lock_guard lock{cupti().delivery};
  cupti().activities = std::vector<Activity>{};
  cupti().lost_some = false;
}

std::vector<Activity> ActivityTrace::take() {  // NOLINT(readability-convert-member-functions-to-static)
  // Unforced, a buffer is held back for as long as any other GPU has work in it that is still running.
  cupti().check(cupti().flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  const std::lock_guard lock{cupti().delivery};
  if (cupti().lost_some) fail<Error>("CUPTI ran out of memory and dropped records; time fewer launches in a call");
  return std::exchange(cupti().activities, {});
}

}  // namespace kiln::detail
