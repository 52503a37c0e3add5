#include <algorithm>
#include <utility>

#include "interposer/profile/opencl.h"
#include "interposer/profile/pending_timings.h"

namespace weir::profile {
namespace {

using opencl::Query;

struct Release {
  void operator()(cl_event event) const { WEIR_CL(clReleaseEvent)(event); }
};
using Event = std::unique_ptr<_cl_event, Release>;

// Zero if there is none.
cl_ulong Timestamp(const Event& event, cl_profiling_info which) {
  return Query<cl_ulong>(WEIR_CL(clGetEventProfilingInfo), event.get(), which).value_or(0);
}

// It is polled, since NVIDIA's driver calls back 20 ms late.
class TimedEvent : public Measurement {
 public:
  // `opening` is from MarkOpening, or null.
  TimedEvent(Event event, Event opening) : event_(std::move(event)), opening_(std::move(opening)) {
    host().count_borrowed(event_.get(), 1);
  }

  ~TimedEvent() override { host().count_borrowed(event_.get(), -1); }

  std::optional<Outcome> Poll() override {
    const auto status =
        Query<cl_int>(WEIR_CL(clGetEventInfo), event_.get(), CL_EVENT_COMMAND_EXECUTION_STATUS)
            .value_or(0);
    if (status > CL_COMPLETE) return std::nullopt;
    if (status < CL_COMPLETE) return Outcome{.timing = Timing::kFailed};
    const cl_ulong start = Timestamp(event_, CL_PROFILING_COMMAND_START);
    const cl_ulong end = Timestamp(event_, CL_PROFILING_COMMAND_END);
    if (start == 0 || end < start) return Outcome{.timing = Timing::kUntimed};
    // The marker is believed only where the event leaves most of the time since unexplained.
    const cl_ulong opened = opening_ != nullptr ? Timestamp(opening_, CL_PROFILING_COMMAND_END) : 0;
    if (opened != 0 && opened < start && start - opened > end - start) {
      return Outcome{.timing = Timing::kUpperBound, .device_ns = end - opened};
    }
    return Outcome{.timing = Timing::kExact, .device_ns = end - start};
  }

 private:
  const Event event_;
  const Event opening_;
};

// On PoCL a replay's event times only its last step. So a marker shows when the replay could start.
Event MarkOpening(const OpenClLaunch& replay) {
  cl_command_queue queue =
      replay.substitute != nullptr ? replay.substitute : host().first_queue_of(replay.buffer);
  if (FindQueue(queue) == nullptr) return nullptr;
  const auto mark = [queue](cl_uint count, const cl_event* waits) {
    cl_event marker = nullptr;
    WEIR_CL(clEnqueueMarkerWithWaitList)(queue, count, waits, &marker);
    return Event(marker);
  };
  if (host().in_order(queue) || replay.wait_count != 0)
    return mark(replay.wait_count, replay.wait_list);
  // With an empty list a marker would wait for all earlier commands, which the replay does not.
  auto* context =
      Query<cl_context>(WEIR_CL(clGetCommandQueueInfo), queue, CL_QUEUE_CONTEXT).value_or(nullptr);
  cl_event done = WEIR_DRIVER(clCreateUserEvent, cl_event{})(context, nullptr);
  const Event owned(done);
  WEIR_CL(clSetUserEventStatus)(done, CL_COMPLETE);
  return mark(1, &done);
}

Sizes SizesOf(const size_t* given, cl_uint dimensions) {
  if (given == nullptr) return {};
  Sizes sizes = {1, 1, 1};
  std::copy_n(given, std::min<size_t>(dimensions, sizes.size()), sizes.begin());
  return sizes;
}

// Only a launch that the driver has taken is described, so every handle here is valid.
std::optional<uint64_t> Describe(const OpenClLaunch& call, const ProfiledQueue& queue) {
  Launch launch{.api = Api::kOpenCl,
                .device = queue.device,
                .grid = SizesOf(call.global, call.dimensions),
                .group = SizesOf(call.local, call.dimensions)};
  std::string name = "native kernel";
  if (call.buffer != nullptr) {
    launch.kind = Kind::kReplay;
    name = HandleName("command buffer", call.buffer);
  } else if (call.kernel != nullptr) {
    name = opencl::QueryText(WEIR_CL(clGetKernelInfo), call.kernel, CL_KERNEL_FUNCTION_NAME);
    launch.shared_bytes = Query<cl_ulong>(WEIR_CL(clGetKernelWorkGroupInfo), call.kernel,
                                          queue.device_handle, CL_KERNEL_LOCAL_MEM_SIZE)
                              .value_or(0);
  }
  return Report(launch, Select(name));
}

}  // namespace

cl_int TimeLaunch(const OpenClLaunch& call, cl_event* wanted,
                  absl::FunctionRef<cl_int(cl_event*)> enqueue) {
  if (!ring().open()) return enqueue(wanted);
  Event opening = call.buffer != nullptr ? MarkOpening(call) : nullptr;
  cl_event event = nullptr;
  const cl_int result = enqueue(wanted != nullptr ? wanted : &event);
  if (result != CL_SUCCESS) return result;
  if (wanted != nullptr) {
    event = *wanted;
    WEIR_CL(clRetainEvent)(event);
  }
  auto timed = std::make_unique<TimedEvent>(Event(event), std::move(opening));
  cl_command_queue handle = QueueOf(event);
  const auto queue = FindQueue(handle);
  if (const std::optional<uint64_t> ticket =
          Describe(call, queue != nullptr ? *queue : ProfiledQueue{})) {
    if (!PendingTimings::Get().HasRoom()) timed.reset();
    PendingTimings::Get().Add({.handle = handle, .in_order = host().in_order(handle)}, *ticket,
                              std::move(timed));
  }
  return result;
}

}  // namespace weir::profile
