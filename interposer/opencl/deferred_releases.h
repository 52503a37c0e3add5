// OpenCL leaves the release of anything but an event undefined while a command waits on a user
// event that is not set. The program cannot know of weir's, so its releases wait here until the
// gates that were closed at the time have opened.
//
// A release may block in the driver, so the threads that open gates never make one. They are made
// by a thread of this class, or by a thread of the program that has just waited for its work.

#ifndef WEIR_INTERPOSER_OPENCL_DEFERRED_RELEASES_H_
#define WEIR_INTERPOSER_OPENCL_DEFERRED_RELEASES_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <set>

#include "base/mutex.h"
#include "base/wakeup.h"

namespace weir::opencl {

class DeferredReleases {
 public:
  static DeferredReleases& Get();

  // Call the first before a gate is placed, and the second with its result once the gate is open.
  uint64_t GateClosing() ABSL_LOCKS_EXCLUDED(mutex_);
  void GateOpened(uint64_t serial) ABSL_LOCKS_EXCLUDED(mutex_);

  bool any_gate_closed() const { return any_gate_closed_.load(); }

  // `bytes` is the device memory that the release may free. Returns whether so much now waits that
  // the program could run out where natively it would not.
  bool Defer(const void* object, size_t bytes, std::function<void()> release)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Makes the releases whose gates have opened.
  void MakeDue() ABSL_LOCKS_EXCLUDED(mutex_);

  // Whether a release that was deferred before `mark()` was taken has yet to be made.
  uint64_t mark() ABSL_LOCKS_EXCLUDED(mutex_);
  bool Outstanding(uint64_t mark) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Deferred {
    uint64_t number;
    uint64_t last_gate;
    const void* object;
    size_t bytes;
    std::function<void()> release;
  };

  bool FrontIsDue() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<Deferred> TakeDue() ABSL_LOCKS_EXCLUDED(mutex_);
  void Serve() ABSL_LOCKS_EXCLUDED(mutex_);

  std::atomic<bool> any_gate_closed_{false};
  std::atomic<bool> any_deferred_{false};
  std::atomic<bool> started_{false};
  Wakeup wakeup_;

  Mutex mutex_;
  // The serials of the newest gate, and of all that are closed.
  uint64_t last_gate_ ABSL_GUARDED_BY(mutex_) = 0;
  std::set<uint64_t> closed_ ABSL_GUARDED_BY(mutex_) ABSL_LOCKS_EXCLUDED(mutex_);
  // Releases are numbered in the order in which they were deferred.
  uint64_t last_number_ ABSL_GUARDED_BY(mutex_) = 0;
  std::deque<Deferred> deferred_ ABSL_GUARDED_BY(mutex_) ABSL_LOCKS_EXCLUDED(mutex_);
  std::set<uint64_t> under_way_ ABSL_GUARDED_BY(mutex_) ABSL_LOCKS_EXCLUDED(mutex_);
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace weir::opencl

#endif  // WEIR_INTERPOSER_OPENCL_DEFERRED_RELEASES_H_
