#ifndef WEIR_BASE_WORKER_H_
#define WEIR_BASE_WORKER_H_

#include <deque>
#include <functional>
#include <thread>
#include "base/mutex.h"

namespace weir {

// A thread that runs tasks one after another, for work that may block. It starts with the first
// task. Any thread may call it.
class Worker {
 public:
  Worker() = default;
  Worker(const Worker&) = delete;
  // Runs the tasks that are left first.
  ~Worker();

  // Never waits for a task.
  void Post(std::function<void()> task);
  // The tasks that have not ended.
  size_t backlog() const;
  // Hold no lock that a task takes.
  void AwaitIdle() const;

 private:
  void Run();

  mutable Mutex mutex_;
  mutable CondVar changed_;
  // The first may be running.
  std::deque<std::function<void()>> tasks_ ABSL_GUARDED_BY(mutex_);
  bool ending_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace weir

#endif  // WEIR_BASE_WORKER_H_
