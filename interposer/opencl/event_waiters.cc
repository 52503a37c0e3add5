#include "interposer/opencl/event_waiters.h"

#include <memory>
#include <utility>

#include "interposer/hook/guest.h"
#include "interposer/hook/hook.h"
#include "interposer/opencl/driver.h"

namespace weir::opencl {

bool EventWaiters::Wait(const EventRef& event, std::function<void(int)> then) {
  for (int waiter = 0; waiter < std::ssize(threads_); ++waiter) {
    Thread& thread = threads_[waiter];
    if (thread.taken) continue;
    thread.started =
        thread.started || StartThread("weir-cl-wait", [this, waiter] { Serve(waiter); });
    if (!thread.started) return false;
    thread.taken = true;
    ++busy_;
    thread.job.store(new Job{event, std::move(then)});
    thread.wakeup.Signal();
    return true;
  }
  return false;
}

void EventWaiters::Serve(int waiter) {
  const InsideHook inside;
  Thread& thread = threads_[waiter];
  while (true) {
    std::unique_ptr<Job> job(thread.job.exchange(nullptr));
    if (job == nullptr) {
      thread.wakeup.WaitUntil(absl::InfiniteFuture());
      continue;
    }
    if (!Inert()) Driver().clWaitForEvents(1, &job->event->handle);
    job->then(waiter);
    job.reset();
    --busy_;
  }
}

}  // namespace weir::opencl
