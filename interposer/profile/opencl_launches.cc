#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "interposer/profile/harvester.h"
#include "interposer/profile/opencl.h"

namespace weir::profile::opencl {
namespace {

struct Known {
  std::mutex mutex;
  std::unordered_set<cl_event> held;
  // An entry stays until its handle is used again.
  std::unordered_map<cl_command_buffer_khr, cl_command_queue> first_queues;
};

struct Release {
  void operator()(cl_event event) const { WEIR_CL(clReleaseEvent)(event); }
};
using Event = std::unique_ptr<_cl_event, Release>;

// Zero if there is none.
cl_ulong Stamp(const Event& event, cl_profiling_info which) {
  return Ask<cl_ulong>(WEIR_CL(clGetEventProfilingInfo), event.get(), which);
}

// It is polled, since NVIDIA's driver calls back 20 ms late.
class TimedEvent : public Measurement {
 public:
  TimedEvent(Event event, Event opening) : event_(std::move(event)), opening_(std::move(opening)) {
    auto& known = PerProcess<Known>();
    const std::lock_guard lock(known.mutex);
    known.held.insert(event_.get());
  }

  ~TimedEvent() override {
    auto& known = PerProcess<Known>();
    const std::lock_guard lock(known.mutex);
    known.held.erase(event_.get());
  }

  std::optional<Outcome> Poll() override {
    const auto status =
        Ask<cl_int>(WEIR_CL(clGetEventInfo), event_.get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
    if (status > CL_COMPLETE) return std::nullopt;
    if (status < CL_COMPLETE) return Outcome{.timing = Timing::kFailed};
    const cl_ulong start = Stamp(event_, CL_PROFILING_COMMAND_START);
    const cl_ulong end = Stamp(event_, CL_PROFILING_COMMAND_END);
    if (start == 0 || end < start) return Outcome{.timing = Timing::kUntimed};
    // The marker is believed only where the event leaves most of the time since unexplained.
    const cl_ulong opened = opening_ != nullptr ? Stamp(opening_, CL_PROFILING_COMMAND_END) : 0;
    if (opened != 0 && opened < start && start - opened > end - start) {
      return Outcome{.timing = Timing::kUpperBound, .device_ns = end - opened};
    }
    return Outcome{.timing = Timing::kExact, .device_ns = end - start};
  }

 private:
  const Event event_;
  const Event opening_;
};

cl_command_queue FirstQueueOf(const Request& replay) {
  if (replay.substitute != nullptr) return replay.substitute;
  auto& known = PerProcess<Known>();
  const std::lock_guard lock(known.mutex);
  const auto found = known.first_queues.find(replay.buffer);
  return found != known.first_queues.end() ? found->second : nullptr;
}

// On PoCL a replay's event times only its last step. So a marker shows when the replay could start.
Event MarkOpening(const Request& replay) {
  cl_command_queue queue = FirstQueueOf(replay);
  const std::optional<Queue> known = FindQueue(queue);
  if (!known) return nullptr;
  const auto mark = [queue](cl_uint count, const cl_event* waits) {
    cl_event marker = nullptr;
    WEIR_CL(clEnqueueMarkerWithWaitList)(queue, count, waits, &marker);
    return Event(marker);
  };
  if (known->ordered || replay.wait_count != 0) return mark(replay.wait_count, replay.wait_list);
  // With an empty list a marker would wait for all earlier commands, which the replay does not.
  auto* context = Ask<cl_context>(WEIR_CL(clGetCommandQueueInfo), queue, CL_QUEUE_CONTEXT);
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
std::optional<uint64_t> Describe(const Request& request, const Queue& queue) {
  Launch launch{.api = Api::kOpenCl,
                .device = queue.device,
                .grid = SizesOf(request.global, request.dimensions),
                .group = SizesOf(request.local, request.dimensions)};
  std::string name = "native kernel";
  if (request.buffer != nullptr) {
    launch.kind = Kind::kReplay;
    name = HandleName("command buffer", request.buffer);
  } else if (request.kernel != nullptr) {
    name = AskText(WEIR_CL(clGetKernelInfo), request.kernel, CL_KERNEL_FUNCTION_NAME);
    launch.shared_bytes = Ask<cl_ulong>(WEIR_CL(clGetKernelWorkGroupInfo), request.kernel,
                                        queue.device_handle, CL_KERNEL_LOCAL_MEM_SIZE);
  }
  return Report(launch, Select(name));
}

}  // namespace

void CreatedCommandBuffer(cl_command_buffer_khr buffer, cl_command_queue first_queue) {
  auto& known = PerProcess<Known>();
  const std::lock_guard lock(known.mutex);
  known.first_queues[buffer] = first_queue;
}

cl_int TimeLaunch(const Request& request, cl_event* wanted,
                  absl::FunctionRef<cl_int(cl_event*)> enqueue) {
  if (!ring().open()) return enqueue(wanted);
  Event opening = request.buffer != nullptr ? MarkOpening(request) : nullptr;
  cl_event event = nullptr;
  const cl_int result = enqueue(wanted != nullptr ? wanted : &event);
  if (result != CL_SUCCESS) return result;
  if (wanted != nullptr) {
    event = *wanted;
    WEIR_CL(clRetainEvent)(event);
  }
  auto timed = std::make_unique<TimedEvent>(Event(event), std::move(opening));
  auto* handle = Ask<cl_command_queue>(WEIR_CL(clGetEventInfo), event, CL_EVENT_COMMAND_QUEUE);
  const Queue queue = FindQueue(handle).value_or(Queue{});
  const std::optional<uint64_t> ticket = Describe(request, queue);
  if (ticket && Harvester::Get().HasRoom()) {
    Harvester::Get().Add({.handle = handle, .ordered = queue.ordered}, *ticket, std::move(timed));
  } else if (ticket) {
    ring().Write(Outcome{.ticket = *ticket, .timing = Timing::kUntimed});
  }
  return result;
}

cl_int CountReferences(cl_event event, cl_uint* count, absl::FunctionRef<cl_int()> ask) {
  const auto paused = Harvester::Get().Pause();
  const cl_int result = ask();
  auto& known = PerProcess<Known>();
  const std::lock_guard lock(known.mutex);
  if (result == CL_SUCCESS && count != nullptr && known.held.contains(event)) --*count;
  return result;
}

}  // namespace weir::profile::opencl
