// The daemon's event loop, apart from gRPC's: descriptors and one exact timer.
//
// Two threads handle events: this loop's, and the one that serves gRPC's completion queue. Each
// takes the scheduling lock and handles its event to the end, so the rest of the server is written
// as for one thread, and no event waits for a second thread to wake. gRPC's own timers would not
// do: they count in milliseconds.

#ifndef WEIR_SCHEDULER_SERVER_LOOP_H_
#define WEIR_SCHEDULER_SERVER_LOOP_H_

#include <functional>
#include <map>

#include "absl/time/time.h"
#include "base/mutex.h"
#include "base/system.h"

namespace weir {

// Guards the loop, the node and every service. Whatever may block, such as writing a file or asking
// a driver, is done by a Worker, which takes this lock only to hand its result in.
inline Mutex scheduling_mutex;

class Loop {
 public:
  // Calls back for as long as it lives. It may be destroyed by its own callback.
  class Watch {
   public:
    // `events` are epoll's.
    Watch(Loop& loop, Fd fd, uint32_t events, std::function<void()> callback);
    Watch(const Watch&) = delete;
    ~Watch();
    int fd() const { return fd_.get(); }

   private:
    Loop& loop_;
    Fd fd_;
    uint64_t key_;
  };

  class Timer {
   public:
    Timer(Loop& loop, std::function<void()> callback);
    // Calls back at this monotonic time, or earlier if an earlier time is still set.
    void WakeBy(absl::Time time);
    // The same, where an earlier time is no longer needed.
    void WakeOnlyBy(absl::Time now, absl::Time time);

   private:
    void Set(absl::Time time);

    Watch watch_;
    absl::Time set_for_ = absl::InfiniteFuture();
  };

  explicit Loop(std::function<absl::Time()> clock = MonotonicNow);
  absl::Time Now() const { return clock_(); }
  [[noreturn]] void Run() ABSL_LOCKS_EXCLUDED(scheduling_mutex);

 private:
  const std::function<absl::Time()> clock_;
  Fd epoll_;
  // Keys are never reused, so a stale event finds nothing.
  std::map<uint64_t, std::function<void()>> callbacks_;
  uint64_t last_key_ = 0;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_LOOP_H_
