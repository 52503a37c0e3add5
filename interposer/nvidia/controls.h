// Slices and freezes: unprivileged controls on this process's own channels, which end with the
// process and change nothing on the card.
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

  void ContextMade() override;
  void Request(absl::Duration slice, bool frozen) override;
  State state() override;
  void AwaitThaw() override;

 private:
  void Run();

  const std::string device_id_;
  Wakeup& changed_;
  Wakeup work_;
  Wakeup settled_;

  Mutex mutex_;
  bool running_ ABSL_GUARDED_BY(mutex_) = false;
  // There may be channels that are not under control yet.
  bool rescan_ ABSL_GUARDED_BY(mutex_) = false;
  bool may_be_frozen_ ABSL_GUARDED_BY(mutex_) = false;
  Setting wanted_ ABSL_GUARDED_BY(mutex_);
  State state_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir::nvidia

#endif  // WEIR_INTERPOSER_NVIDIA_CONTROLS_H_
