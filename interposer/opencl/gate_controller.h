// The OpenCL side of the interposer. It owns weir's records of the program's queues, and the gates
// in them.
//
//   calls.h         every hooked function, with its shape
//   *shapes.h       what each shape does around the real call, on the program's threads
//   registry.h      finds the Queue for a handle
//   submission.h    places a gate before a command where one is due, on the program's threads
//   shadow_queue.h  decides, for one queue, when a gate is due and when it may open
//   this file       drives the shadow queues that have work, on every device
//
// The GateController's thread asks the driver which commands have ended, and opens gates. It uses
// only calls on events, so that a program blocked inside a queue cannot stop it. The threads of
// event_waiters.h tell it promptly when a command ends.

#ifndef WEIR_INTERPOSER_OPENCL_GATE_CONTROLLER_H_
#define WEIR_INTERPOSER_OPENCL_GATE_CONTROLLER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "base/wakeup.h"
#include "interposer/opencl/event_waiters.h"
#include "interposer/opencl/gate_mutex.h"
#include "interposer/opencl/shadow_queue.h"
#include "interposer/tenant/backend.h"
#include "interposer/tenant/tenant.h"

namespace weir::opencl {

// One tenant's OpenCL queues. Never destroyed.
class OpenClBackend final : public Backend {
 public:
  // A batch behind a gate holds at least one part in `backlog_parts` of the backlog.
  OpenClBackend(Tenant& tenant, int backlog_parts)
      : tenant_(tenant), backlog_parts_(backlog_parts) {}

  Tenant& tenant() const { return tenant_; }

  void Open() override ABSL_LOCKS_EXCLUDED(gate_mutex);
  void Close() override ABSL_LOCKS_EXCLUDED(gate_mutex);
  Progress Look() override ABSL_LOCKS_EXCLUDED(gate_mutex);
  void Quit() override ABSL_LOCKS_EXCLUDED(gate_mutex);

 private:
  friend class GateController;

  Tenant& tenant_;
  const int backlog_parts_;

  bool held_ ABSL_GUARDED_BY(gate_mutex) = false;
  bool urgent_ ABSL_GUARDED_BY(gate_mutex) = false;
  // Some queue has a command past its gates.
  bool has_open_ ABSL_GUARDED_BY(gate_mutex) = false;
  // The commands behind closed gates.
  int64_t backlog_ ABSL_GUARDED_BY(gate_mutex) = 0;
  Progress progress_ ABSL_GUARDED_BY(gate_mutex);
};

struct Queue {
  Queue(cl_command_queue queue, cl_context its_context, OpenClBackend& its_backend, bool in_order)
      : handle(queue), context(its_context), backend(its_backend), shadow(in_order) {}

  const cl_command_queue handle;
  const cl_context context;
  OpenClBackend& backend;

  // These two guard no data: they order driver calls. Both are recursive, since a driver may run
  // the program's callback inside such a call.
  //
  // Held while a gate or a barrier of the program's is placed, so that each knows of the one
  // before.
  std::recursive_mutex placing;

  // Threads take turns for calls that do not block, so that commands land in their own batches.
  // One that cannot get its turn soon goes ahead: the shadow queue copes, only more slowly.
  std::recursive_timed_mutex turn;

  ShadowQueue shadow ABSL_GUARDED_BY(gate_mutex);
  // It is among the GateController's queues with work.
  bool active ABSL_GUARDED_BY(gate_mutex) = false;
  // A waiter thread is on one of its events.
  bool watched ABSL_GUARDED_BY(gate_mutex) = false;
};

using QueueRef = std::shared_ptr<Queue>;

enum class CommandKind { kLaunch, kTransfer, kMarker, kBarrier };

class GateController {
 public:
  static GateController& Get();

  // Null if the thread cannot be started; the device's queues are then left alone.
  OpenClBackend* AddBackend(Tenant& tenant, int backlog_parts) ABSL_LOCKS_EXCLUDED(gate_mutex);

  // Records a command that needs no new gate, and takes its dependencies. Null if it does need one.
  Segment* TryAdmit(const QueueRef& queue, Dependencies& waits_for) ABSL_LOCKS_EXCLUDED(gate_mutex);

  // What a gate that is placed now must know: ShadowQueue::calls() and barrier().
  struct GateSite {
    uint64_t calls;
    EventRef barrier;
  };
  GateSite SiteOfGate(const Queue& queue) ABSL_LOCKS_EXCLUDED(gate_mutex);

  // Records a command behind the gate that was placed there, or behind none if that failed.
  Segment* Admit(const QueueRef& queue, Dependencies waits_for, std::optional<Gate> gate,
                 const GateSite& site) ABSL_LOCKS_EXCLUDED(gate_mutex);

  // The segment's command also runs on `other`, so it cannot end before the gates there have
  // opened.
  void DependOnGatesOf(Segment& segment, const Queue& other) ABSL_LOCKS_EXCLUDED(gate_mutex);

  // The real call has returned. Without an event it failed, or had nothing to do.
  void Returned(const QueueRef& queue, Segment& segment, const EventRef& event, CommandKind kind)
      ABSL_LOCKS_EXCLUDED(gate_mutex);

  bool InOrder(const Queue& queue) ABSL_LOCKS_EXCLUDED(gate_mutex);
  void SetInOrder(Queue& queue, bool in_order) ABSL_LOCKS_EXCLUDED(gate_mutex);

  // Polls on the calling thread, and makes the releases that are due. For the program's threads,
  // when it is likely that commands have ended or can now start.
  void PollNow() ABSL_LOCKS_EXCLUDED(gate_mutex);

  // Also waits for weir's threads to let go of the events that have ended.
  void AwaitEndedEventsDropped() ABSL_LOCKS_EXCLUDED(gate_mutex);

  // Blocks until the releases that are deferred now have been made.
  void AwaitReleases() ABSL_LOCKS_EXCLUDED(gate_mutex);

  // PoCL compiles a kernel when it first runs, with a compiler whose exit handlers run before the
  // tenant's. Called on the main thread, this has an exit from there open the gates ahead of both.
  static void QuitAheadOfExitHandlers();

 private:
  friend class OpenClBackend;

  // Only weir's threads open gates, since a driver may run the program's callbacks from there.
  enum class Poller { kProgram, kWaiter, kOwnThread };

  void Serve() ABSL_LOCKS_EXCLUDED(gate_mutex);
  void Poll(Poller poller) ABSL_LOCKS_EXCLUDED(gate_mutex);
  void OnWaited(int waiter, const QueueRef& queue) ABSL_LOCKS_EXCLUDED(gate_mutex);
  void Quit(absl::Duration longest) ABSL_LOCKS_EXCLUDED(gate_mutex);

  Allowance AllowanceOf(const OpenClBackend& backend) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(gate_mutex);
  Segment* Record(const QueueRef& queue, Segment& segment, int64_t backlog_before)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(gate_mutex);
  void Advance(Poller poller, AfterUnlock& after, std::vector<QueueRef>& drained)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(gate_mutex);
  absl::Duration Watch(const QueueRef& queue, absl::Time now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(gate_mutex);
  void WakeBy(absl::Time time) ABSL_EXCLUSIVE_LOCKS_REQUIRED(gate_mutex);

  Wakeup wakeup_;
  std::atomic<bool> any_active_{false};
  // Polls under way on weir's threads.
  std::atomic<int> polling_{0};

  std::vector<OpenClBackend*> backends_ ABSL_GUARDED_BY(gate_mutex);
  std::vector<QueueRef> active_ ABSL_GUARDED_BY(gate_mutex);
  EventWaiters waiters_;
  absl::Time wake_at_ ABSL_GUARDED_BY(gate_mutex) = absl::InfiniteFuture();
  // A command has come since the thread's last poll.
  bool submitted_ ABSL_GUARDED_BY(gate_mutex) = false;
  // The threads inside AwaitReleases.
  int hurrying_ ABSL_GUARDED_BY(gate_mutex) = 0;
  bool quit_ ABSL_GUARDED_BY(gate_mutex) = false;
};

}  // namespace weir::opencl

#endif  // WEIR_INTERPOSER_OPENCL_GATE_CONTROLLER_H_
