#include "interposer/opencl/submission.h"

#include <array>
#include <chrono>
#include <cstring>
#include <optional>
#include <tuple>
#include <utility>

#include "interposer/opencl/driver.h"
#include "interposer/opencl/releases.h"

namespace weir::opencl {
namespace {

constexpr std::chrono::milliseconds kLongestTurn(20);

// A loader finds an object's driver through its first word. A handle that fails this is for the
// real call to refuse: asking the loader about it could crash.
bool SameDriver(cl_event event, cl_command_queue queue) {
  return event != nullptr && std::memcmp(static_cast<void*>(event), queue, sizeof(void*)) == 0;
}

Needs NeedsOf(const Queue& queue, const Command& command) {
  Needs needs;
  needs.apart = command.blocking;
  needs.instant = command.kind == Kind::kMarker || command.kind == Kind::kBarrier;
  needs.all_earlier = needs.instant && command.wait_count == 0;
  if (command.wait_list == nullptr || command.wait_count == 0) return needs;
  const bool in_order = Gatekeeper::Get().InOrder(queue);
  for (cl_event event : std::span(command.wait_list, command.wait_count)) {
    if (!SameDriver(event, queue.handle) || HasEnded(event)) continue;
    const auto source =
        Query<cl_command_queue>(Driver().clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE);
    if (!in_order || source != queue.handle) needs.events.push_back(Borrow(event));
  }
  return needs;
}

std::optional<Gate> PlaceGate(const Queue& queue, const EventRef& after) {
  cl_event key = Driver().clCreateUserEvent(queue.context, nullptr);
  if (key == nullptr) return std::nullopt;
  Gate gate{.key = Adopt(key), .barrier = nullptr, .serial = Releases::Get().GateClosing()};
  const bool chained = after != nullptr && !HasEnded(after->handle);
  const std::array waits = {key, chained ? after->handle : nullptr};
  cl_event barrier = nullptr;
  if (Driver().clEnqueueBarrierWithWaitList(queue.handle, chained ? 2 : 1, waits.data(),
                                            &barrier) != CL_SUCCESS) {
    Driver().clSetUserEventStatus(key, CL_COMPLETE);
    Releases::Get().GateOpened(gate.serial);
    return std::nullopt;
  }
  gate.barrier = Adopt(barrier);
  return gate;
}

Run* Admit(const QueueRef& queue, Needs needs) {
  Gatekeeper& keeper = Gatekeeper::Get();
  if (Run* run = keeper.TryAdmit(queue, needs)) return run;
  // This gate opens as the batches before it end, so they must not sit in the driver's buffer.
  Driver().clFlush(queue->handle);
  const std::lock_guard placing(queue->placing);
  const Gatekeeper::Site site = keeper.SiteOfGate(*queue);
  std::optional<Gate> gate = PlaceGate(*queue, site.barrier);
  if (!gate) queue->device.tenant().Note("the OpenCL driver refused a gate");
  return keeper.Admit(queue, std::move(needs), std::move(gate), site);
}

}  // namespace

Submission::Submission(std::span<const QueueRef> queues, const Command& command)
    : queues_(queues), command_(command), turn_(queues.front()->turn, std::try_to_lock) {
  if (!turn_) std::ignore = turn_.try_lock_until(std::chrono::system_clock::now() + kLongestTurn);
  if (command.kind == Kind::kBarrier) placing_ = std::unique_lock(queues.front()->placing);
  for (const QueueRef& queue : queues) {
    Needs needs = NeedsOf(*queue, command);
    needs.apart = needs.apart || queues.size() > 1;
    runs_.push_back(Admit(queue, std::move(needs)));
  }
  for (size_t i = 0; i < queues.size(); ++i) {
    for (const QueueRef& other : queues) {
      if (other != queues[i]) Gatekeeper::Get().Tie(*runs_[i], *other);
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
  Gatekeeper& keeper = Gatekeeper::Get();
  for (size_t i = 0; i < queues_.size(); ++i) {
    // A command buffer is one launch for each device that it runs on.
    bool counted = false;
    for (size_t j = 0; j < i; ++j) counted = counted || &queues_[j]->device == &queues_[i]->device;
    keeper.Returned(queues_[i], *runs_[i], event, counted ? Kind::kMarker : command_.kind);
  }
  event.reset();
  if (command_.blocking) keeper.Refresh();
}

}  // namespace weir::opencl
