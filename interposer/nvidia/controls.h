// Slices and freezes: unprivileged controls on this process's own channels, which end with the
// process and change nothing on the card.
//
// A control takes most of a millisecond and a lock in the kernel, so each device has a thread for
// them. No call here waits for that thread, except AwaitThaw.

#ifndef WEIR_INTERPOSER_NVIDIA_CONTROLS_H_
#define WEIR_INTERPOSER_NVIDIA_CONTROLS_H_

#include <mutex>
#include <string>

#include "base/wakeup.h"
#include "interposer/nvidia/channels.h"

namespace weir::nvidia {

class Controls {
 public:
  struct State {
    bool can_slice = false;
    bool can_freeze = false;
    // The newest request is for a freeze, and no kernel is running.
    bool frozen = false;
    // Why a control is not to be had.
    std::string note;

    bool operator==(const State&) const = default;
  };

  // Signals `changed` whenever state() changes. Never destroy it.
  Controls(std::string device_id, Wakeup& changed);

  // A context has been made: brings its channels under control.
  void Rescan();

  void Request(Setting setting);
  State state();

  // After a request for no freeze: waits until it has been carried out, for a second at most.
  void AwaitThaw();

 private:
  void Run();

  const std::string device_id_;
  Wakeup& changed_;
  Wakeup work_;
  Wakeup settled_;

  std::mutex mutex_;
  bool running_ = false;
  bool rescan_ = false;
  bool may_be_frozen_ = false;
  Setting wanted_;
  State state_;
};

}  // namespace weir::nvidia

#endif  // WEIR_INTERPOSER_NVIDIA_CONTROLS_H_
