#include "interposer/opencl/submission.h"

#include <array>
#include <chrono>
#include <cstring>
#include <optional>
#include <tuple>
#include <utility>

#include "interposer/opencl/deferred_releases.h"
#include "interposer/opencl/driver.h"

namespace weir::opencl {
namespace {

constexpr std::chrono::milliseconds kLongestTurn(20);

// A loader finds an object's driver through its first word. A handle that fails this is for the
// real call to refuse: asking the loader about it could crash.
bool SameDriver(cl_event event, cl_command_queue queue) {
  return event != nullptr && std::memcmp(static_cast<void*>(event), queue, sizeof(void*)) == 0;
}

Dependencies DependenciesOf(const Queue& queue, const Command& command) {
  Dependencies waits_for;
  waits_for.own_segment = command.blocking;
  waits_for.instant = command.kind == CommandKind::kMarker || command.kind == CommandKind::kBarrier;
  waits_for.all_earlier = waits_for.instant && command.wait_count == 0;
  if (command.wait_list == nullptr || command.wait_count == 0) return waits_for;
  const bool in_order = GateController::Get().InOrder(queue);
  for (cl_event event : std::span(command.wait_list, command.wait_count)) {
    if (!SameDriver(event, queue.handle) || HasEnded(event)) continue;
    const auto source =
        Query<cl_command_queue>(Driver().clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE);
    if (!in_order || source != queue.handle) waits_for.events.push_back(Borrow(event));
  }
  return waits_for;
}

std::optional<Gate> PlaceGate(const Queue& queue, const EventRef& after) {
  cl_event user_event = Driver().clCreateUserEvent(queue.context, nullptr);
  if (user_event == nullptr) return std::nullopt;
  Gate gate{.user_event = Adopt(user_event),
            .barrier = nullptr,
            .serial = DeferredReleases::Get().GateClosing()};
  const bool chained = after != nullptr && !HasEnded(after->handle);
  const std::array waits = {user_event, chained ? after->handle : nullptr};
  cl_event barrier = nullptr;
  if (Driver().clEnqueueBarrierWithWaitList(queue.handle, chained ? 2 : 1, waits.data(),
                                            &barrier) != CL_SUCCESS) {
    Driver().clSetUserEventStatus(user_event, CL_COMPLETE);
    DeferredReleases::Get().GateOpened(gate.serial);
    return std::nullopt;
  }
  gate.barrier = Adopt(barrier);
  return gate;
}

Segment* Admit(const QueueRef& queue, Dependencies waits_for) {
  GateController& controller = GateController::Get();
  if (Segment* segment = controller.TryAdmit(queue, waits_for)) return segment;
  // This gate opens as the batches before it end, so they must not sit in the driver's buffer.
  Driver().clFlush(queue->handle);
  const std::lock_guard placing(queue->placing);
  const GateController::GateSite site = controller.SiteOfGate(*queue);
  std::optional<Gate> gate = PlaceGate(*queue, site.barrier);
  if (!gate) queue->backend.tenant().Note("the OpenCL driver refused a gate");
  return controller.Admit(queue, std::move(waits_for), std::move(gate), site);
}

}  // namespace

Submission::Submission(std::span<const QueueRef> queues, const Command& command)
    : queues_(queues), command_(command), turn_(queues.front()->turn, std::try_to_lock) {
  if (!turn_) std::ignore = turn_.try_lock_until(std::chrono::system_clock::now() + kLongestTurn);
  if (command.kind == CommandKind::kBarrier) placing_ = std::unique_lock(queues.front()->placing);
  for (const QueueRef& queue : queues) {
    Dependencies waits_for = DependenciesOf(*queue, command);
    waits_for.own_segment = waits_for.own_segment || queues.size() > 1;
    segments_.push_back(Admit(queue, std::move(waits_for)));
  }
  for (size_t i = 0; i < queues.size(); ++i) {
    for (const QueueRef& other : queues) {
      if (other != queues[i]) GateController::Get().DependOnGatesOf(*segments_[i], *other);
    }
  }
  if (command.blocking && turn_) turn_.unlock();
}

void Submission::Finish(bool succeeded) {
  EventRef event;
  if (event_ != nullptr) {
    // A blocking call that fails because an awaited event did has still made its own.
    if (command_.event != nullptr) *command_.event = event_;
    if (succeeded) event = command_.event != nullptr ? Borrow(event_) : Adopt(event_);
  }
  GateController& controller = GateController::Get();
  for (size_t i = 0; i < queues_.size(); ++i) {
    // A command buffer is one launch for each device that it runs on.
    bool counted = false;
    for (size_t j = 0; j < i; ++j)
      counted = counted || &queues_[j]->backend == &queues_[i]->backend;
    controller.Returned(queues_[i], *segments_[i], event,
                        counted ? CommandKind::kMarker : command_.kind);
  }
  event.reset();
  if (command_.blocking) controller.PollNow();
}

}  // namespace weir::opencl
