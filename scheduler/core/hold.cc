#include "scheduler/core/hold.h"

#include <algorithm>
#include "scheduler/core/state.h"

namespace weir::core {

void Hold::Release() {
  state_ = State::kReleased;
  frozen_ = began_idle_ = false;
  serial_ = 0;
}

void Hold::Pause() {
  if (state_ == State::kReleased) state_ = State::kPaused;
}

void Hold::RestartStop(const Pass& pass, const Tenant& tenant) {
  const Tuning& tuning = pass.tuning;
  const absl::Duration batch = tenant.grant.batch;
  state_ = State::kStopping;
  began_idle_ = !tenant.reports.busy();
  serial_ = 0;
  time_to_drain_ =
      tuning.freeze_after + (batch > absl::ZeroDuration() ? batch : tuning.default_batch);
  freeze_at_ = pass.now + time_to_drain_;
  give_up_at_ = pass.now + tuning.handover_timeout;
  stalled_since_.reset();
}

void Hold::Stop(Pass& pass, const Tenant& tenant, Freeze freeze, bool stalled) {
  const bool freezes_now = freeze == Freeze::kAtOnce && !frozen_;
  if (!is_stop() || freezes_now) RestartStop(pass, tenant);
  if (freezes_now) frozen_ = true;
  if (!tenant.draining()) return;

  if (stalled_since_) {
    // The timeout only pauses, so that gaps too short for a drain still add up to a freeze.
    give_up_at_ += pass.now - *stalled_since_;
    freeze_at_ = std::min(pass.now + time_to_drain_, give_up_at_ - time_to_drain_);
    stalled_since_.reset();
  }
  if (stalled) {
    stalled_since_ = pass.now;
    return;
  }
  if (freeze == Freeze::kIfSlow && !frozen_) {
    frozen_ = pass.now >= freeze_at_;
    if (!frozen_) pass.WakeBy(freeze_at_);
  }
  if (IsAwaited(pass.now)) pass.WakeBy(give_up_at_);
}

void Hold::Granted(uint64_t serial) {
  if (needs_grant()) serial_ = serial;
}

void Hold::Hear(uint64_t quiet, uint64_t newest) {
  if (serial_ != 0 && quiet >= serial_ && quiet <= newest) state_ = State::kStopped;
}

const char* Hold::Check(const Tenant& tenant) const {
  if (gates_closed() == tenant.part->job->released) return "a hold differs from its job's";
  if (frozen_ && !is_stop()) return "a freeze is not part of a stop";
  if (is_stop() != (serial_ != 0)) return "a stop has not been granted";
  if (serial_ > tenant.grant.serial) return "a stop is newer than the newest grant";
  if (tenant.part->job->held && !is_stop()) return "an operator's hold is not a stop";
  return nullptr;
}

}  // namespace weir::core
