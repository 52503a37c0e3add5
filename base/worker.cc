#include "base/worker.h"

#include <utility>

namespace weir {

Worker::~Worker() {
  {
    const MutexLock lock(mutex_);
    ending_ = true;
    changed_.SignalAll();
  }
  if (thread_.joinable()) thread_.join();
}

void Worker::Post(std::function<void()> task) {
  const MutexLock lock(mutex_);
  if (!thread_.joinable()) thread_ = std::thread(&Worker::Run, this);
  tasks_.push_back(std::move(task));
  changed_.SignalAll();
}

size_t Worker::backlog() const {
  const MutexLock lock(mutex_);
  return tasks_.size();
}

void Worker::AwaitIdle() const {
  const MutexLock lock(mutex_);
  while (!tasks_.empty()) changed_.Wait(mutex_);
}

void Worker::Run() {
  mutex_.Lock();
  while (true) {
    while (tasks_.empty() && !ending_) changed_.Wait(mutex_);
    if (tasks_.empty()) break;
    std::function<void()> task = std::move(tasks_.front());
    mutex_.Unlock();
    std::exchange(task, nullptr)();
    mutex_.Lock();
    tasks_.pop_front();
    changed_.SignalAll();
  }
  mutex_.Unlock();
}

}  // namespace weir
