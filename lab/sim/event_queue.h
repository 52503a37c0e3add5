// Simulated time, and the events that are due in it. The whole simulator runs on one thread.

#ifndef WEIR_LAB_SIM_EVENT_QUEUE_H_
#define WEIR_LAB_SIM_EVENT_QUEUE_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/time/time.h"

namespace weir::sim {

// The device model takes a step for every kernel, which absl::Duration's arithmetic would dominate.
using Nanos = int64_t;

inline constexpr Nanos kMicro = 1000;
inline constexpr Nanos kMilli = 1000 * kMicro;
inline constexpr Nanos kSecond = 1000 * kMilli;
// Far enough from the largest value to be added to.
inline constexpr Nanos kNever = std::numeric_limits<Nanos>::max() / 4;

inline Nanos ToNanos(absl::Duration time) {
  return std::min(absl::ToInt64Nanoseconds(time), kNever);
}
// abseil counts in quarters of a nanosecond, and an alarm that rang early would be set again.
inline Nanos ToNanos(absl::Time time) {
  return ToNanos(time - absl::UnixEpoch() + absl::Nanoseconds(3) / 4);
}

class EventQueue {
 public:
  // Each event costs one of the `steps`.
  explicit EventQueue(int64_t steps) : steps_(steps) {}

  Nanos now() const { return now_; }
  absl::Time time() const { return absl::FromUnixNanos(now_); }
  int64_t steps_left() const { return steps_; }

  // Events of one instant happen in the order in which they were added.
  void After(Nanos delay, std::function<void()> action) {
    heap_.push_back({now_ + delay, ++last_serial_, std::move(action)});
    std::ranges::push_heap(heap_, IsLater);
  }

  // Charges for work that takes longer than an event.
  void Spend(int64_t steps) { steps_ -= steps; }

  // False if the steps ran out first.
  bool RunUntil(Nanos end) {
    while (!heap_.empty() && heap_.front().at <= end) {
      if (--steps_ < 0) return false;
      std::ranges::pop_heap(heap_, IsLater);
      const Event event = std::move(heap_.back());
      heap_.pop_back();
      now_ = event.at;
      event.action();
    }
    now_ = end;
    return true;
  }

 private:
  struct Event {
    Nanos at;
    uint64_t serial;
    std::function<void()> action;
  };
  static constexpr auto IsLater = [](const Event& one, const Event& other) {
    return std::tie(one.at, one.serial) > std::tie(other.at, other.serial);
  };

  Nanos now_ = 0;
  int64_t steps_;
  uint64_t last_serial_ = 0;
  std::vector<Event> heap_;
};

// Its action must look for itself at what is due, since it may be called early.
class Alarm {
 public:
  Alarm(EventQueue& events, std::function<void()> action)
      : heap_(events), action_(std::move(action)) {}
  Alarm(const Alarm&) = delete;

  void WakeBy(Nanos time) {
    if (time >= set_for_) return;
    set_for_ = std::max(time, heap_.now());
    heap_.After(set_for_ - heap_.now(), [this, serial = ++serial_] {
      if (serial != serial_) return;
      set_for_ = kNever;
      action_();
    });
  }

 private:
  EventQueue& heap_;
  std::function<void()> action_;
  Nanos set_for_ = kNever;
  uint64_t serial_ = 0;
};

}  // namespace weir::sim

#endif  // WEIR_LAB_SIM_EVENT_QUEUE_H_
