// Slices and freezes on NVIDIA: unprivileged controls on this process's own channels, which end
// with the process and change nothing on the card. A channel is a queue of commands in the
// hardware, and the device gives its time to groups of them.
//
//   ioctl_hook.cc  shows Channels the user-mode driver's calls to the kernel, on the caller's
//   thread channels.h     owns the table of this process's channel groups, and sends the controls
//   this file      owns what is wanted of one device, and how far that has come
//
// A control takes most of a millisecond and a lock in the kernel, so each device has a thread for
// them. No call here waits for that thread, except AwaitThaw.

#ifndef WEIR_INTERPOSER_NVIDIA_CONTROLS_H_
#define WEIR_INTERPOSER_NVIDIA_CONTROLS_H_

#include <string>

#include "base/mutex.h"
#include "base/wakeup.h"
#include "interposer/nvidia/channels.h"
#include "interposer/tenant/preemption.h"

namespace weir::nvidia {

class Controls final : public Preemption {
 public:
  // Signals `changed` whenever state() changes.
  Controls(std::string device_id, Wakeup& changed);

  void ContextMade() override ABSL_LOCKS_EXCLUDED(mutex_);
  void Request(absl::Duration slice, bool frozen) override ABSL_LOCKS_EXCLUDED(mutex_);
  State state() override ABSL_LOCKS_EXCLUDED(mutex_);
  void AwaitThaw() override ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // The life cycle of a freeze.
  //
  //             the thread takes up               every compute group is disabled,
  //             a request to freeze               and the request still stands
  //     kOff ------------------------> kUncertain ------------------------------> kConfirmed
  //       ^                             |     ^                                      |
  //       +-----------------------------+     +--------------------------------------+
  //         every group is enabled again        a request to thaw, a new context,
  //                                             or a control that the driver refuses
  //
  // A thaw that is refused is tried again every 50 ms. Channels thaws a group by itself when a
  // channel joins or leaves it; the next renewal of the request freezes it again.
  enum class Freeze { kOff, kUncertain, kConfirmed };

  void Run() ABSL_LOCKS_EXCLUDED(mutex_);
  void WithdrawConfirmation() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  State Current() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string device_id_;
  Wakeup& changed_;
  // Wakes the thread.
  Wakeup work_;
  // The thread signals it after each round of controls.
  Wakeup applied_;

  Mutex mutex_;
  bool running_ ABSL_GUARDED_BY(mutex_) = false;
  // There may be channels that are not under control yet.
  bool rescan_ ABSL_GUARDED_BY(mutex_) = false;
  Freeze freeze_ ABSL_GUARDED_BY(mutex_) = Freeze::kOff;
  Setting wanted_ ABSL_GUARDED_BY(mutex_);
  // All of State but `frozen`.
  State abilities_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir::nvidia

#endif  // WEIR_INTERPOSER_NVIDIA_CONTROLS_H_
