// Whether one tenant's gates are closed, and how far it has got with stopping.
//
// There are two kinds of hold. A pause only closes the gates: it is for the job that will run again
// the moment a higher tier is done, and costs one message each way. A stop is for everyone else:
// the tenant confirms that nothing of it runs, and is frozen if that takes long.
//
//              Pause            Stop               Hear
//   kReleased -------> kPaused ------> kStopping -------> kStopped
//       |                                ^    ^              |
//       '--------------------------------'    '--------------'
//                      Stop               RestartStop, or a Stop that must freeze at once
//
// Release leads from any state to kReleased. Until then a stop stays one, and so does its freeze.

#ifndef WEIR_SCHEDULER_CORE_HOLD_H_
#define WEIR_SCHEDULER_CORE_HOLD_H_

#include <optional>
#include "scheduler/core/pass.h"

namespace weir::core {

class Hold {
 public:
  enum class State { kReleased, kPaused, kStopping, kStopped };
  enum class Freeze { kNever, kIfSlow, kAtOnce };

  State state() const { return state_; }
  bool gates_closed() const { return state_ != State::kReleased; }
  bool is_stop() const { return state_ == State::kStopping || state_ == State::kStopped; }
  bool frozen() const { return frozen_; }
  // The stop began while the tenant was idle, so nobody waited for it.
  bool began_idle() const { return began_idle_; }
  // Whether the next job should still wait for this stop.
  bool IsAwaited(absl::Time now) const { return now < give_up_at_; }

  void Release();
  void Pause();
  // Call it in each decision for as long as the tenant must stop. `stalled`: a busy top tier keeps
  // it from draining.
  void Stop(Pass& pass, const Tenant& tenant, Freeze freeze, bool stalled);
  // The tenant has run since it confirmed, and must confirm again.
  void RestartStop(const Pass& pass, const Tenant& tenant);

  // A stop can be confirmed once a grant has told of it.
  bool needs_grant() const { return is_stop() && serial_ == 0; }
  void Granted(uint64_t serial);
  // `quiet` is from the tenant's report, and `newest` the serial of its newest grant.
  void Hear(uint64_t quiet, uint64_t newest);

  // Null, or the invariant that is broken.
  const char* Check(const Tenant& tenant) const;

 private:
  // A new tenant starts nothing before the daemon has answered.
  State state_ = State::kPaused;
  bool frozen_ = false;
  bool began_idle_ = false;
  // Of the stop's first grant. Zero until that is out.
  uint64_t serial_ = 0;

  // How long the stop may take before it is slow.
  absl::Duration time_to_drain_;
  absl::Time freeze_at_;
  absl::Time give_up_at_;
  std::optional<absl::Time> stalled_since_;
};

}  // namespace weir::core

#endif  // WEIR_SCHEDULER_CORE_HOLD_H_
