// OpenCL leaves the release of anything but an event undefined while a command waits on a user
// event that is not set. The program cannot know of weir's, so its releases wait here until the
// gates that were closed at the time have opened.
//
// A release may block in the driver, so the threads that open gates never make one. They are made
// by a thread of this class, or by a thread of the program that has just waited for its work.

#ifndef WEIR_INTERPOSER_OPENCL_RELEASES_H_
#define WEIR_INTERPOSER_OPENCL_RELEASES_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <set>

#include "base/wakeup.h"

namespace weir::opencl {

class Releases {
 public:
  static Releases& Get();

  // Call the first before a gate is placed, and the second with its result once the gate is open.
  uint64_t GateClosing();
  void GateOpened(uint64_t serial);

  bool any_gate_closed() const { return any_gate_closed_.load(); }

  // `bytes` is the device memory that the release may free. Returns whether so much now waits that
  // the program could run out where natively it would not.
  bool Defer(const void* object, size_t bytes, std::function<void()> release);

  void MakeDue();

  // Whether a release that was deferred before `mark()` was taken has yet to be made.
  uint64_t mark();
  bool Outstanding(uint64_t mark);

 private:
  struct Deferred {
    uint64_t number;
    uint64_t last_gate;
    const void* object;
    size_t bytes;
    std::function<void()> release;
  };

  bool FrontIsDue() const;
  void Serve();

  std::atomic<bool> any_gate_closed_{false};
  std::atomic<bool> any_deferred_{false};
  std::atomic<bool> started_{false};
  Wakeup wakeup_;

  std::mutex mutex_;
  uint64_t last_gate_ = 0;
  std::set<uint64_t> closed_;
  uint64_t last_number_ = 0;
  std::deque<Deferred> deferred_;
  std::set<uint64_t> under_way_;
  size_t bytes_ = 0;
};

}  // namespace weir::opencl

#endif  // WEIR_INTERPOSER_OPENCL_RELEASES_H_
