#include "scheduler/server/loop.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <utility>

namespace weir {

Loop::Watch::Watch(Loop& loop, Fd fd, uint32_t events, std::function<void()> callback)
    : loop_(loop), fd_(std::move(fd)), key_(++loop.last_key_) {
  loop_.callbacks_[key_] = std::move(callback);
  epoll_event event{.events = events, .data = {.u64 = key_}};
  epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_ADD, fd_.get(), &event);
}

Loop::Watch::~Watch() {
  // Closing is not enough where the descriptor has a duplicate.
  epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_DEL, fd_.get(), nullptr);
  loop_.callbacks_.erase(key_);
}

Loop::Timer::Timer(Loop& loop, std::function<void()> callback)
    : watch_(loop, Fd(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)), EPOLLIN,
             [this, callback = std::move(callback)] {
               uint64_t expirations = 0;
               if (read(watch_.fd(), &expirations, sizeof expirations) < 0) return;
               set_for_ = absl::InfiniteFuture();
               callback();
             }) {}

void Loop::Timer::WakeBy(absl::Time time) {
  if (time < set_for_) Set(time);
}

void Loop::Timer::WakeOnlyBy(absl::Time now, absl::Time time) {
  // Setting it costs less than a needless wake-up, but too much to do for each event.
  if (time < set_for_ || set_for_ < now + absl::Milliseconds(5)) Set(time);
}

void Loop::Timer::Set(absl::Time time) {
  if (std::exchange(set_for_, time) == time) return;
  // Zero disarms it.
  itimerspec setting{};
  if (time != absl::InfiniteFuture()) {
    setting.it_value = absl::ToTimespec(std::max(time, absl::FromUnixNanos(1)));
  }
  timerfd_settime(watch_.fd(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

Loop::Loop(std::function<absl::Time()> clock)
    : clock_(std::move(clock)), epoll_(epoll_create1(EPOLL_CLOEXEC)) {}

void Loop::Run() {
  while (true) {
    epoll_event event{};
    if (epoll_wait(epoll_.get(), &event, 1, -1) != 1) continue;
    const MutexLock lock(scheduling_mutex);
    if (const auto found = callbacks_.find(event.data.u64); found != callbacks_.end()) {
      const std::function<void()> callback = found->second;
      callback();
    }
  }
}

}  // namespace weir
