#ifndef WEIR_INTERPOSER_OPENCL_EVENT_WAITERS_H_
#define WEIR_INTERPOSER_OPENCL_EVENT_WAITERS_H_

#include <array>
#include <atomic>
#include <functional>

#include "base/wakeup.h"
#include "interposer/opencl/event.h"
#include "interposer/opencl/gate_mutex.h"

namespace weir::opencl {

// A few threads, started on demand, that each sit in clWaitForEvents. That is the one prompt way to
// hear of a command's end: NVIDIA runs event callbacks 20 ms late. It also flushes the queue.
//
// A wait cannot be cancelled, so nothing but promptness may depend on one.
class EventWaiters {
 public:
  // Has a thread wait for the event and then call `then`, which must call Free with its argument.
  // False if none is to be had.
  bool Wait(const EventRef& event, std::function<void(int waiter)> then)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(gate_mutex);
  void Free(int waiter) ABSL_EXCLUSIVE_LOCKS_REQUIRED(gate_mutex) {
    threads_[waiter].taken = false;
  }

  // Whether any thread may be in the driver.
  bool busy() const { return busy_.load() > 0; }

 private:
  struct Job {
    EventRef event;
    std::function<void(int)> then;
  };
  struct Thread {
    bool started ABSL_GUARDED_BY(gate_mutex) = false;
    bool taken ABSL_GUARDED_BY(gate_mutex) = false;
    std::atomic<Job*> job{nullptr};
    Wakeup wakeup;
  };

  void Serve(int waiter);

  std::array<Thread, 4> threads_;
  std::atomic<int> busy_{0};
};

}  // namespace weir::opencl

#endif  // WEIR_INTERPOSER_OPENCL_EVENT_WAITERS_H_
