#include "interposer/opencl/gate_controller.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/clock.h"
#include "interposer/hook/guest.h"
#include "interposer/hook/hook.h"
#include "interposer/opencl/deferred_releases.h"
#include "interposer/opencl/driver.h"

namespace weir::opencl {
namespace {

// Between two polls: when nobody waits for the result, when a waiter is on it, and when none is.
constexpr absl::Duration kLazyPoll = absl::Milliseconds(20);
constexpr absl::Duration kBackupPoll = absl::Milliseconds(5);
constexpr absl::Duration kEagerPoll = absl::Microseconds(200);

constexpr absl::Duration kLongestDrop = absl::Milliseconds(50);

// How long an exit waits for released work, and for a command that is probably being compiled.
constexpr absl::Duration kLongestExit = absl::Seconds(1);
constexpr absl::Duration kLongestCompile = absl::Seconds(10);
constexpr absl::Duration kQuickCommand = absl::Milliseconds(100);

void CollectEnded(const std::vector<EventsToPoll::Chain>& chains, std::vector<Event*>& ended) {
  for (const EventsToPoll::Chain& chain : chains) {
    for (const EventRef& event : chain) {
      if (!HasEnded(event->handle)) break;
      ended.push_back(event.get());
    }
  }
}

void OpenGates(const std::vector<Gate>& gates) {
  for (const Gate& gate : gates) {
    Driver().clSetUserEventStatus(gate.user_event->handle, CL_COMPLETE);
    DeferredReleases::Get().GateOpened(gate.serial);
  }
}

}  // namespace

void OpenClBackend::Open() {
  const MutexLock lock(gate_mutex);
  held_ = false;
  if (backlog_ > 0) GateController::Get().WakeBy(absl::InfinitePast());
}

void OpenClBackend::Close() {
  const MutexLock lock(gate_mutex);
  held_ = true;
  // What was blocked at the last poll may have started since.
  progress_.running = has_open_;
}

Progress OpenClBackend::Look() {
  const MutexLock lock(gate_mutex);
  const bool was_urgent = std::exchange(urgent_, tenant_.urgent());
  if (urgent_ && !was_urgent && has_open_) GateController::Get().WakeBy(absl::InfinitePast());
  return progress_;
}

void OpenClBackend::Quit() { GateController::Get().Quit(kLongestExit); }

GateController& GateController::Get() { return Single<GateController>(); }

OpenClBackend* GateController::AddBackend(Tenant& tenant, int backlog_parts) {
  const MutexLock lock(gate_mutex);
  if (backends_.empty() && !StartThread("weir-cl-gates", [this] { Serve(); })) return nullptr;
  return backends_.emplace_back(new OpenClBackend(tenant, backlog_parts));
}

Allowance GateController::AllowanceOf(const OpenClBackend& backend) const {
  return {.held = backend.held_ && !quit_,
          .batch = backend.tenant_.batch(),
          .fewest_behind_gate = static_cast<int>(backend.backlog_ / backend.backlog_parts_),
          .hurry = hurrying_ > 0};
}

Segment* GateController::TryAdmit(const QueueRef& queue, Dependencies& waits_for) {
  for (bool polled = false;; polled = true) {
    {
      const MutexLock lock(gate_mutex);
      ShadowQueue& shadow = queue->shadow;
      const Allowance allowance = AllowanceOf(queue->backend);
      if (!shadow.NeedsGate(allowance, waits_for)) {
        const int64_t backlog = shadow.backlog();
        return Record(queue, shadow.Add(allowance, std::move(waits_for), MonotonicNow()), backlog);
      }
      if (polled || allowance.held || shadow.has_closed()) return nullptr;
    }
    // The window may only look full.
    Poll(Poller::kProgram);
  }
}

GateController::GateSite GateController::SiteOfGate(const Queue& queue) {
  const MutexLock lock(gate_mutex);
  return {queue.shadow.calls(), queue.shadow.barrier()};
}

Segment* GateController::Admit(const QueueRef& queue, Dependencies waits_for,
                               std::optional<Gate> gate, const GateSite& site) {
  AfterUnlock after;
  gate_mutex.Lock();
  ShadowQueue& shadow = queue->shadow;
  const int64_t backlog = shadow.backlog();
  Segment& segment =
      gate ? shadow.AddBehind(std::move(*gate), site.calls, std::move(waits_for), MonotonicNow())
           : shadow.Add(AllowanceOf(queue->backend), std::move(waits_for), MonotonicNow());
  Record(queue, segment, backlog);
  // This call entered its hook before the process began to exit.
  while (quit_ && shadow.has_closed()) shadow.OpenNext(after);
  gate_mutex.Unlock();
  OpenGates(after.to_open);
  return &segment;
}

Segment* GateController::Record(const QueueRef& queue, Segment& segment, int64_t backlog_before) {
  OpenClBackend& backend = queue->backend;
  if (!std::exchange(queue->active, true)) active_.push_back(queue);
  any_active_.store(true);
  submitted_ = true;
  backend.backlog_ += queue->shadow.backlog() - backlog_before;
  backend.progress_.pending = true;
  if (queue->shadow.has_closed()) {
    // The real call may block until the gate opens.
    const absl::Time now = MonotonicNow();
    WakeBy(now + Watch(queue, now));
  } else {
    backend.progress_.running = backend.has_open_ = true;
    if (!segment.waits_for.events.empty()) WakeBy(MonotonicNow() + kLazyPoll);
  }
  backend.tenant_.Submitting();
  return &segment;
}

void GateController::DependOnGatesOf(Segment& segment, const Queue& other) {
  const MutexLock lock(gate_mutex);
  if (EventRef user_event = other.shadow.LastUserEvent())
    segment.waits_for.events.push_back(std::move(user_event));
}

void GateController::Returned(const QueueRef& queue, Segment& segment, const EventRef& event,
                              CommandKind kind) {
  AfterUnlock after;
  const MutexLock lock(gate_mutex);
  if (event != nullptr) {
    Progress& progress = queue->backend.progress_;
    progress.launches += kind == CommandKind::kLaunch ? 1 : 0;
    progress.commands += kind == CommandKind::kLaunch || kind == CommandKind::kTransfer ? 1 : 0;
    if (kind == CommandKind::kBarrier && !queue->shadow.in_order()) {
      queue->shadow.NoteBarrier(event, !segment.waits_for.all_earlier, after);
    }
  }
  queue->shadow.Returned(segment, event, after);
  const absl::Time now = MonotonicNow();
  WakeBy(now + Watch(queue, now));
}

bool GateController::InOrder(const Queue& queue) {
  const MutexLock lock(gate_mutex);
  return queue.shadow.in_order();
}

void GateController::SetInOrder(Queue& queue, bool in_order) {
  const MutexLock lock(gate_mutex);
  queue.shadow.set_in_order(in_order);
}

void GateController::PollNow() {
  if (any_active_.load()) Poll(Poller::kProgram);
  DeferredReleases::Get().MakeDue();
}

void GateController::AwaitEndedEventsDropped() {
  PollNow();
  const absl::Time deadline = MonotonicNow() + kLongestDrop;
  while (!any_active_.load() && (waiters_.busy() || polling_.load() > 0) &&
         MonotonicNow() < deadline) {
    absl::SleepFor(kEagerPoll);
  }
}

void GateController::AwaitReleases() {
  DeferredReleases& releases = DeferredReleases::Get();
  const uint64_t mark = releases.mark();
  if (!releases.Outstanding(mark)) return;
  {
    const MutexLock lock(gate_mutex);
    ++hurrying_;
    WakeBy(absl::InfinitePast());
  }
  while (releases.Outstanding(mark) && !Inert()) {
    absl::SleepFor(absl::Milliseconds(1));
    releases.MakeDue();
  }
  const MutexLock lock(gate_mutex);
  --hurrying_;
}

void GateController::WakeBy(absl::Time time) {
  if (time >= wake_at_) return;
  wake_at_ = time;
  wakeup_.Signal();
}

// Gives the queue a waiter thread if it should have one. Returns how soon it needs a poll all the
// same.
absl::Duration GateController::Watch(const QueueRef& queue, absl::Time now) {
  const ShadowQueue& shadow = queue->shadow;
  const Allowance allowance = AllowanceOf(queue->backend);
  if (!shadow.has_open()) return allowance.held ? absl::InfiniteDuration() : absl::ZeroDuration();
  // Gates on another queue or device may be waiting for this one's commands.
  const bool gates_wait = std::ranges::any_of(backends_, [](const OpenClBackend* backend) {
    gate_mutex.AssertHeld();
    return !backend->held_ && backend->backlog_ > 0;
  });
  if (quit_ || !(gates_wait || queue->backend.tenant_.urgent())) return kLazyPoll;

  if (!queue->watched) {
    if (const EventRef event = shadow.NextToEnd()) {
      queue->watched = waiters_.Wait(event, [this, queue](int waiter) { OnWaited(waiter, queue); });
    }
  }
  // Otherwise the window can widen, and a wait can outlast the command that matters.
  const bool plain = shadow.in_order() && !shadow.raced();
  if (plain && (queue->watched || (shadow.in_call() && !shadow.has_closed()))) return kLazyPoll;
  const absl::Duration soonest = queue->watched ? kBackupPoll / 5 : kEagerPoll;
  return std::clamp((now - shadow.progressed_at()) / 8, soonest, kBackupPoll);
}

void GateController::OnWaited(int waiter, const QueueRef& queue) {
  {
    const MutexLock lock(gate_mutex);
    waiters_.Free(waiter);
    queue->watched = false;
  }
  if (!Inert()) Poll(Poller::kWaiter);
}

void GateController::Poll(Poller poller) {
  EventsToPoll polls;
  AfterUnlock after;
  std::vector<QueueRef> drained;
  std::vector<Event*> ended;

  {
    const MutexLock lock(gate_mutex);
    for (const QueueRef& queue : active_)
      queue->shadow.ListPolls(poller == Poller::kOwnThread, polls);
  }
  // In this order, a command that is seen as blocked waits for one that is seen as not ended.
  CollectEnded(polls.commands, ended);
  CollectEnded(polls.dependencies, ended);
  {
    const MutexLock lock(gate_mutex);
    for (Event* event : ended) event->done = true;
    Advance(poller, after, drained);
  }
  OpenGates(after.to_open);
}

void GateController::Advance(Poller poller, AfterUnlock& after, std::vector<QueueRef>& drained) {
  const absl::Time now = MonotonicNow();
  absl::Duration next = absl::InfiniteDuration();
  for (OpenClBackend* backend : backends_) {
    const Allowance allowance = AllowanceOf(*backend);
    Progress& progress = backend->progress_;
    const Progress before = progress;
    progress.pending = progress.running = backend->has_open_ = false;
    backend->backlog_ = 0;
    for (const QueueRef& queue : active_) {
      if (&queue->backend != backend) continue;
      ShadowQueue& shadow = queue->shadow;
      shadow.Retire(allowance, now, poller != Poller::kOwnThread, after);
      while (shadow.ShouldOpen(allowance)) {
        if (poller == Poller::kProgram) {
          next = absl::ZeroDuration();
          break;
        }
        shadow.OpenNext(after);
      }
      progress.pending = progress.pending || shadow.Pending();
      progress.running = progress.running || shadow.Running(allowance);
      backend->has_open_ = backend->has_open_ || shadow.has_open();
      backend->backlog_ += shadow.backlog();
    }
    if (progress.pending && !before.pending) backend->tenant_.Submitting();
    if (progress.pending < before.pending || progress.running < before.running) {
      backend->tenant_.Progressed();
    }
  }
  std::erase_if(active_, [&](const QueueRef& queue) {
    gate_mutex.AssertHeld();
    queue->active = queue->shadow.has_open() || queue->shadow.has_closed();
    if (!queue->active) drained.push_back(queue);
    return !queue->active;
  });
  any_active_.store(!active_.empty());
  for (const QueueRef& queue : active_) next = std::min(next, Watch(queue, now));
  WakeBy(now + next);
}

void GateController::Serve() {
  const InsideHook inside;
  gate_mutex.Lock();
  while (!quit_) {
    const absl::Time wake_at = wake_at_;
    const absl::Time now = MonotonicNow();
    if (now < wake_at) {
      gate_mutex.Unlock();
      wakeup_.WaitUntil(wake_at);
    } else {
      // Staying up for one more poll spares a busy program from waking it for each burst.
      wake_at_ = std::exchange(submitted_, false) ? now + kLazyPoll : absl::InfiniteFuture();
      ++polling_;
      gate_mutex.Unlock();
      if (!Inert()) Poll(Poller::kOwnThread);
      --polling_;
    }
    gate_mutex.Lock();
  }
  gate_mutex.Unlock();
}

void GateController::QuitAheadOfExitHandlers() {
  RunFirstAtExit([] {
    if (!Inert()) Get().Quit(kLongestCompile);
  });
}

void GateController::Quit(absl::Duration longest) {
  const InsideHook inside;
  AfterUnlock after;
  {
    const MutexLock lock(gate_mutex);
    if (std::exchange(quit_, true)) return;
    for (const QueueRef& queue : active_) {
      while (queue->shadow.has_closed()) queue->shadow.OpenNext(after);
    }
  }
  OpenGates(after.to_open);

  // A driver can crash if it shuts down under a thread that is inside it, or under work that
  // natively would have ended long ago.
  const absl::Time start = MonotonicNow();
  for (absl::Time now = start; now < start + longest; now = MonotonicNow()) {
    bool running = false;
    bool compiling = false;
    if (!after.to_open.empty()) {
      Poll(Poller::kProgram);
      const MutexLock lock(gate_mutex);
      for (const QueueRef& queue : active_) {
        if (!queue->shadow.Running({})) continue;
        running = true;
        compiling = compiling || now > queue->shadow.progressed_at() + kQuickCommand;
      }
    }
    if (!running && !waiters_.busy() && polling_.load() == 0) break;
    if (now > start + kLongestExit && !compiling) break;
    absl::SleepFor(kEagerPoll);
  }
}

}  // namespace weir::opencl
