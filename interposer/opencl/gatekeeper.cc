#include "interposer/opencl/gatekeeper.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/clock.h"
#include "interposer/hook/guest.h"
#include "interposer/hook/hook.h"
#include "interposer/opencl/driver.h"
#include "interposer/opencl/releases.h"

namespace weir::opencl {
namespace {

// Between two sweeps: when nobody waits for the result, when a waiter is on it, and when none is.
constexpr absl::Duration kLazyPoll = absl::Milliseconds(20);
constexpr absl::Duration kBackupPoll = absl::Milliseconds(5);
constexpr absl::Duration kEagerPoll = absl::Microseconds(200);

constexpr absl::Duration kLongestSettle = absl::Milliseconds(50);

// How long an exit waits for released work, and for a command that is probably being compiled.
constexpr absl::Duration kLongestExit = absl::Seconds(1);
constexpr absl::Duration kLongestCompile = absl::Seconds(10);
constexpr absl::Duration kQuickCommand = absl::Milliseconds(100);

void Poll(const std::vector<Polls::Chain>& chains, std::vector<Event*>& ended) {
  for (const Polls::Chain& chain : chains) {
    for (const EventRef& event : chain) {
      if (!HasEnded(event->handle)) break;
      ended.push_back(event.get());
    }
  }
}

void OpenGates(const std::vector<Gate>& gates) {
  for (const Gate& gate : gates) {
    Driver().clSetUserEventStatus(gate.key->handle, CL_COMPLETE);
    Releases::Get().GateOpened(gate.serial);
  }
}

}  // namespace

void Device::Open() {
  Gatekeeper& keeper = Gatekeeper::Get();
  const std::lock_guard lock(keeper.mutex_);
  held_ = false;
  if (backlog_ > 0) keeper.WakeBy(absl::InfinitePast());
}

void Device::Close() {
  Gatekeeper& keeper = Gatekeeper::Get();
  const std::lock_guard lock(keeper.mutex_);
  held_ = true;
  // What was blocked at the last sweep may have started since.
  progress_.running = has_open_;
}

Progress Device::Look() {
  Gatekeeper& keeper = Gatekeeper::Get();
  const std::lock_guard lock(keeper.mutex_);
  const bool was_urgent = std::exchange(urgent_, tenant_.urgent());
  if (urgent_ && !was_urgent && has_open_) keeper.WakeBy(absl::InfinitePast());
  return progress_;
}

void Device::Quit() { Gatekeeper::Get().Quit(kLongestExit); }

Gatekeeper& Gatekeeper::Get() { return Single<Gatekeeper>(); }

Device* Gatekeeper::AddDevice(Tenant& tenant, int spread) {
  const std::lock_guard lock(mutex_);
  if (devices_.empty() && !StartThread("weir-cl-gates", [this] { Serve(); })) return nullptr;
  return devices_.emplace_back(new Device(tenant, spread));
}

Pace Gatekeeper::PaceOf(const Device& device) const {
  return {.held = device.held_ && !quit_,
          .batch = device.tenant_.batch(),
          .least_gated = static_cast<int>(device.backlog_ / device.spread_),
          .hurry = hurrying_ > 0};
}

Run* Gatekeeper::TryAdmit(const QueueRef& queue, Needs& needs) {
  ShadowQueue& shadow = queue->shadow;
  std::unique_lock lock(mutex_);
  Pace pace = PaceOf(queue->device);
  if (shadow.NeedsGate(pace, needs)) {
    if (pace.held || shadow.has_closed()) return nullptr;
    // The window may only look full.
    lock.unlock();
    Sweep(Sweeper::kProgram);
    lock.lock();
    pace = PaceOf(queue->device);
    if (shadow.NeedsGate(pace, needs)) return nullptr;
  }
  const int64_t backlog = shadow.backlog();
  return Record(queue, shadow.Add(pace, std::move(needs), MonotonicNow()), backlog);
}

Gatekeeper::Site Gatekeeper::SiteOfGate(const Queue& queue) {
  const std::lock_guard lock(mutex_);
  return {queue.shadow.calls(), queue.shadow.barrier()};
}

Run* Gatekeeper::Admit(const QueueRef& queue, Needs needs, std::optional<Gate> gate,
                       const Site& site) {
  ShadowQueue& shadow = queue->shadow;
  Chores chores;
  std::unique_lock lock(mutex_);
  const int64_t backlog = shadow.backlog();
  Run& run = gate ? shadow.AddBehind(std::move(*gate), site.calls, std::move(needs), MonotonicNow())
                  : shadow.Add(PaceOf(queue->device), std::move(needs), MonotonicNow());
  Record(queue, run, backlog);
  // This call entered its hook before the process began to exit.
  while (quit_ && shadow.has_closed()) shadow.OpenNext(chores);
  lock.unlock();
  OpenGates(chores.to_open);
  return &run;
}

Run* Gatekeeper::Record(const QueueRef& queue, Run& run, int64_t backlog_before) {
  Device& device = queue->device;
  if (!std::exchange(queue->active, true)) active_.push_back(queue);
  any_active_.store(true);
  submitted_ = true;
  device.backlog_ += queue->shadow.backlog() - backlog_before;
  device.progress_.pending = true;
  if (queue->shadow.has_closed()) {
    // The real call may block until the gate opens.
    const absl::Time now = MonotonicNow();
    WakeBy(now + Attend(queue, now));
  } else {
    device.progress_.running = device.has_open_ = true;
    if (!run.needs.events.empty()) WakeBy(MonotonicNow() + kLazyPoll);
  }
  device.tenant_.Submitting();
  return &run;
}

void Gatekeeper::Tie(Run& run, const Queue& other) {
  const std::lock_guard lock(mutex_);
  if (EventRef key = other.shadow.LastKey()) run.needs.events.push_back(std::move(key));
}

void Gatekeeper::Returned(const QueueRef& queue, Run& run, const EventRef& event, Kind kind) {
  Chores chores;
  const std::lock_guard lock(mutex_);
  if (event != nullptr) {
    Progress& progress = queue->device.progress_;
    progress.launches += kind == Kind::kLaunch ? 1 : 0;
    progress.commands += kind == Kind::kLaunch || kind == Kind::kTransfer ? 1 : 0;
    if (kind == Kind::kBarrier && !queue->shadow.in_order()) {
      queue->shadow.NoteBarrier(event, !run.needs.all_earlier, chores);
    }
  }
  queue->shadow.Returned(run, event, chores);
  const absl::Time now = MonotonicNow();
  WakeBy(now + Attend(queue, now));
}

bool Gatekeeper::InOrder(const Queue& queue) {
  const std::lock_guard lock(mutex_);
  return queue.shadow.in_order();
}

void Gatekeeper::SetInOrder(Queue& queue, bool in_order) {
  const std::lock_guard lock(mutex_);
  queue.shadow.set_in_order(in_order);
}

void Gatekeeper::Refresh() {
  if (any_active_.load()) Sweep(Sweeper::kProgram);
  Releases::Get().MakeDue();
}

void Gatekeeper::Settle() {
  Refresh();
  const absl::Time deadline = MonotonicNow() + kLongestSettle;
  while (!any_active_.load() && (waiters_.busy() || sweeping_.load() > 0) && MonotonicNow() < deadline) {
    absl::SleepFor(kEagerPoll);
  }
}

void Gatekeeper::AwaitReleases() {
  Releases& releases = Releases::Get();
  const uint64_t mark = releases.mark();
  if (!releases.Outstanding(mark)) return;
  std::unique_lock lock(mutex_);
  ++hurrying_;
  WakeBy(absl::InfinitePast());
  lock.unlock();
  while (releases.Outstanding(mark) && !Inert()) {
    absl::SleepFor(absl::Milliseconds(1));
    releases.MakeDue();
  }
  lock.lock();
  --hurrying_;
}

void Gatekeeper::WakeBy(absl::Time time) {
  if (time >= wake_at_) return;
  wake_at_ = time;
  wakeup_.Signal();
}

// Gives the queue a waiter if it should have one. Returns how soon it needs a sweep all the same.
absl::Duration Gatekeeper::Attend(const QueueRef& queue, absl::Time now) {
  const ShadowQueue& shadow = queue->shadow;
  const Pace pace = PaceOf(queue->device);
  if (!shadow.has_open()) return pace.held ? absl::InfiniteDuration() : absl::ZeroDuration();
  // Gates on another queue or device may be waiting for this one's commands.
  const bool gates_wait = std::ranges::any_of(
      devices_, [](const Device* device) { return !device->held_ && device->backlog_ > 0; });
  if (quit_ || !(gates_wait || queue->device.tenant_.urgent())) return kLazyPoll;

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

void Gatekeeper::OnWaited(int waiter, const QueueRef& queue) {
  std::unique_lock lock(mutex_);
  waiters_.Free(waiter);
  queue->watched = false;
  lock.unlock();
  if (!Inert()) Sweep(Sweeper::kWaiter);
}

void Gatekeeper::Sweep(Sweeper sweeper) {
  Polls polls;
  Chores chores;
  std::vector<QueueRef> drained;
  std::vector<Event*> ended;

  std::unique_lock lock(mutex_);
  for (const QueueRef& queue : active_) queue->shadow.ListPolls(sweeper == Sweeper::kKeeper, polls);
  lock.unlock();
  // In this order, a command that is seen as blocked waits for one that is seen as not ended.
  Poll(polls.commands, ended);
  Poll(polls.needs, ended);
  lock.lock();
  for (Event* event : ended) event->done = true;
  Advance(sweeper, chores, drained);
  lock.unlock();
  OpenGates(chores.to_open);
}

void Gatekeeper::Advance(Sweeper sweeper, Chores& chores, std::vector<QueueRef>& drained) {
  const absl::Time now = MonotonicNow();
  absl::Duration next = absl::InfiniteDuration();
  for (Device* device : devices_) {
    const Pace pace = PaceOf(*device);
    Progress& progress = device->progress_;
    const Progress before = progress;
    progress.pending = progress.running = device->has_open_ = false;
    device->backlog_ = 0;
    for (const QueueRef& queue : active_) {
      if (&queue->device != device) continue;
      ShadowQueue& shadow = queue->shadow;
      shadow.Retire(pace, now, sweeper != Sweeper::kKeeper, chores);
      while (shadow.ShouldOpen(pace)) {
        if (sweeper == Sweeper::kProgram) {
          next = absl::ZeroDuration();
          break;
        }
        shadow.OpenNext(chores);
      }
      progress.pending = progress.pending || shadow.Pending();
      progress.running = progress.running || shadow.Running(pace);
      device->has_open_ = device->has_open_ || shadow.has_open();
      device->backlog_ += shadow.backlog();
    }
    if (progress.pending && !before.pending) device->tenant_.Submitting();
    if (progress.pending < before.pending || progress.running < before.running) {
      device->tenant_.Progressed();
    }
  }
  std::erase_if(active_, [&](const QueueRef& queue) {
    queue->active = queue->shadow.has_open() || queue->shadow.has_closed();
    if (!queue->active) drained.push_back(queue);
    return !queue->active;
  });
  any_active_.store(!active_.empty());
  for (const QueueRef& queue : active_) next = std::min(next, Attend(queue, now));
  WakeBy(now + next);
}

void Gatekeeper::Serve() {
  const InsideHook inside;
  std::unique_lock lock(mutex_);
  while (!quit_) {
    const absl::Time wake_at = wake_at_;
    const absl::Time now = MonotonicNow();
    if (now < wake_at) {
      lock.unlock();
      wakeup_.WaitUntil(wake_at);
    } else {
      // Staying up for one more sweep spares a busy program from waking it for each burst.
      wake_at_ = std::exchange(submitted_, false) ? now + kLazyPoll : absl::InfiniteFuture();
      ++sweeping_;
      lock.unlock();
      if (!Inert()) Sweep(Sweeper::kKeeper);
      --sweeping_;
    }
    lock.lock();
  }
}

void Gatekeeper::QuitAheadOfExitHandlers() {
  // exit() destroys its thread's own objects first, and nothing else destroys the main thread's.
  struct Lookout {
    ~Lookout() {
      if (!Inert()) Get().Quit(kLongestCompile);
    }
  };
  if (ThreadId() == getpid()) {
    static thread_local const Lookout lookout;
  }
}

void Gatekeeper::Quit(absl::Duration longest) {
  const InsideHook inside;
  Chores chores;
  std::unique_lock lock(mutex_);
  if (std::exchange(quit_, true)) return;
  for (const QueueRef& queue : active_) {
    while (queue->shadow.has_closed()) queue->shadow.OpenNext(chores);
  }
  lock.unlock();
  OpenGates(chores.to_open);

  // A driver can crash if it shuts down under a thread that is inside it, or under work that
  // natively would have ended long ago.
  const absl::Time start = MonotonicNow();
  for (absl::Time now = start; now < start + longest; now = MonotonicNow()) {
    bool running = false;
    bool compiling = false;
    if (!chores.to_open.empty()) {
      Sweep(Sweeper::kProgram);
      const std::lock_guard relock(mutex_);
      for (const QueueRef& queue : active_) {
        if (!queue->shadow.Running({})) continue;
        running = true;
        compiling = compiling || now > queue->shadow.progressed_at() + kQuickCommand;
      }
    }
    if (!running && !waiters_.busy() && sweeping_.load() == 0) break;
    if (now > start + kLongestExit && !compiling) break;
    absl::SleepFor(kEagerPoll);
  }
}

}  // namespace weir::opencl
