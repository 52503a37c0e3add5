// The OpenCL side of the interposer. calls.h lists the hooks, shapes.h says what each kind does,
// and a Submission takes one command past the Gatekeeper.
//
// The Gatekeeper owns the shadow queues that have work, on every device, and the one lock over
// them. No driver is ever called under that lock: grants take it, and so do the program's
// callbacks, which a driver may run while it holds locks of its own.
//
// Its thread asks the driver which commands have ended, and opens gates. It uses only calls on
// events, so that a program blocked inside a queue cannot stop it. Waiters make it prompt.

#ifndef WEIR_INTERPOSER_OPENCL_GATEKEEPER_H_
#define WEIR_INTERPOSER_OPENCL_GATEKEEPER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "base/wakeup.h"
#include "interposer/opencl/shadow_queue.h"
#include "interposer/opencl/waiters.h"
#include "interposer/tenant/backend.h"
#include "interposer/tenant/tenant.h"

namespace weir::opencl {

// One tenant's OpenCL queues. Never destroyed.
class Device final : public Backend {
 public:
  // A batch behind a gate holds at least one part in `spread` of the backlog.
  Device(Tenant& tenant, int spread) : tenant_(tenant), spread_(spread) {}

  Tenant& tenant() const { return tenant_; }

  void Open() override;
  void Close() override;
  Progress Look() override;
  void Quit() override;

 private:
  friend class Gatekeeper;

  Tenant& tenant_;
  const int spread_;

  // Guarded by the Gatekeeper's lock.
  bool held_ = false;
  bool urgent_ = false;
  bool has_open_ = false;
  int64_t backlog_ = 0;
  Progress progress_;
};

struct Queue {
  Queue(cl_command_queue queue, cl_context its_context, Device& its_device, bool in_order)
      : handle(queue), context(its_context), device(its_device), shadow(in_order) {}

  const cl_command_queue handle;
  const cl_context context;
  Device& device;

  // Held while a gate or a barrier of the program's is placed, so that each knows of the one
  // before.
  std::recursive_mutex placing;

  // Threads take turns for calls that do not block, so that commands land in their own batches.
  // One that cannot get its turn soon goes ahead: the shadow queue copes, only more slowly.
  std::recursive_timed_mutex turn;

  // Guarded by the Gatekeeper's lock.
  ShadowQueue shadow;
  bool active = false;
  bool watched = false;
};

using QueueRef = std::shared_ptr<Queue>;

enum class Kind { kLaunch, kTransfer, kMarker, kBarrier };

class Gatekeeper {
 public:
  static Gatekeeper& Get();

  // Null if the thread cannot be started; the device's queues are then left alone.
  Device* AddDevice(Tenant& tenant, int spread);

  // Records a command that needs no new gate, and takes its needs. Null if it does need one.
  Run* TryAdmit(const QueueRef& queue, Needs& needs);

  // What a gate that is placed now must know.
  struct Site {
    uint64_t calls;
    EventRef barrier;
  };
  Site SiteOfGate(const Queue& queue);

  // Records a command behind the gate that was placed there, or behind none if that failed.
  Run* Admit(const QueueRef& queue, Needs needs, std::optional<Gate> gate, const Site& site);

  // The run's command also runs on `other`, so it cannot end before the gates there have opened.
  void Tie(Run& run, const Queue& other);

  // The real call has returned. Without an event it failed, or had nothing to do.
  void Returned(const QueueRef& queue, Run& run, const EventRef& event, Kind kind);

  bool InOrder(const Queue& queue);
  void SetInOrder(Queue& queue, bool in_order);

  // For the program's threads, when it is likely that commands have ended or can now start.
  void Refresh();

  // Also waits for weir's threads to let go of the events that have ended.
  void Settle();

  // Blocks until the releases that are deferred now have been made.
  void AwaitReleases();

  // PoCL compiles a kernel when it first runs, with a compiler whose exit handlers run before the
  // tenant's. Called on the main thread, this has an exit from there open the gates ahead of both.
  static void QuitAheadOfExitHandlers();

 private:
  friend class Device;

  // Only weir's threads open gates, since a driver may run the program's callbacks from there.
  enum class Sweeper { kProgram, kWaiter, kKeeper };

  void Serve();
  void Sweep(Sweeper sweeper);
  void OnWaited(int waiter, const QueueRef& queue);
  void Quit(absl::Duration longest);

  // These need the lock.
  Pace PaceOf(const Device& device) const;
  Run* Record(const QueueRef& queue, Run& run, int64_t backlog_before);
  void Advance(Sweeper sweeper, Chores& chores, std::vector<QueueRef>& drained);
  absl::Duration Attend(const QueueRef& queue, absl::Time now);
  void WakeBy(absl::Time time);

  Wakeup wakeup_;
  std::atomic<bool> any_active_{false};
  // Sweeps under way on weir's threads.
  std::atomic<int> sweeping_{0};

  std::mutex mutex_;
  std::vector<Device*> devices_;
  std::vector<QueueRef> active_;
  Waiters waiters_;
  absl::Time wake_at_ = absl::InfiniteFuture();
  // Since the thread's last sweep.
  bool submitted_ = false;
  int hurrying_ = 0;
  bool quit_ = false;
};

}  // namespace weir::opencl

#endif  // WEIR_INTERPOSER_OPENCL_GATEKEEPER_H_
