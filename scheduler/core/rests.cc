#include "scheduler/core/rests.h"

#include <algorithm>
#include <utility>
#include "scheduler/core/state.h"

namespace weir::core {
namespace {

// What a job owes after one stint.
double OneRest(const Tuning& tuning) { return tuning.rest * absl::ToDoubleSeconds(tuning.stint); }

// A job that owes this much is not stopping: its kernel is endless, or waits for a later one.
double Hopeless(const Tuning& tuning) {
  return tuning.rest * absl::ToDoubleSeconds(tuning.stint + tuning.handover_timeout);
}

// The messages on both sides of a rest make up for this much of it.
double Negligible(const Tuning& tuning) {
  return std::min(absl::ToDoubleSeconds(tuning.run_up), OneRest(tuning) / 2);
}

}  // namespace

bool Rests::SetThrottled(bool throttled) {
  return std::exchange(throttled_, throttled) != throttled;
}

void Rests::Forget(const JobPart& part) {
  if (part_ != &part) return;
  state_ = State::kNoNeed;
  part_ = nullptr;
  owed_ = 0;
  not_before_ = absl::InfinitePast();
}

// Of a job of several tenants, one could spin in a collective while another rests.
bool Rests::MayRest(const Pass& pass, const DeviceState& device) const {
  const JobPart* holder = device.turns.lower();
  if (holder == nullptr || holder->tier() <= 0 || pass.tuning.rest == 0) return false;
  const Job& job = *holder->job;
  const auto is_active = [](const JobPart* part) { return part->demand.active() > 0; };
  return job.parts.size() == 1 && holder->tenants.size() == 1 && is_active(holder) &&
         job.available() && !job.floor.is_paid() && pass.now >= not_before_ &&
         std::ranges::any_of(device.ranking.tiers().front(), is_active);
}

void Rests::Account(const Tuning& tuning, double elapsed) {
  if (part_ == nullptr) return;
  if (part_->share > 0) {
    owed_ += tuning.rest * part_->share * elapsed;
  } else if (state_ == State::kResting || !part_->demand.busy()) {
    owed_ = std::max(owed_ - elapsed, 0.0);
  }
}

void Rests::Update(const Pass& pass, const DeviceState& device) {
  const Tuning& tuning = pass.tuning;
  const bool was_resting = state_ == State::kResting;
  if (was_resting && owed_ >= Hopeless(tuning)) not_before_ = pass.now + tuning.rest_retry;
  const bool possible = MayRest(pass, device);
  throttled_ = throttled_ && possible;

  const JobPart* part = throttled_ ? device.turns.lower() : nullptr;
  if (std::exchange(part_, part) != part || (was_resting && owed_ <= Negligible(tuning))) owed_ = 0;
  if (!throttled_) {
    state_ = possible ? State::kWatching : State::kNoNeed;
  } else {
    const bool rests = owed_ > 0 && (was_resting || owed_ >= OneRest(tuning));
    state_ = rests ? State::kResting : State::kWorking;
  }
}

void Rests::Project(Pass& pass) const {
  const Tuning& tuning = pass.tuning;
  if (part_ == nullptr) return;
  if (part_->share > 0) {
    const double limit = state_ == State::kResting ? Hopeless(tuning) : OneRest(tuning);
    pass.WakeIn((limit - owed_) / (tuning.rest * part_->share));
  } else if (state_ == State::kResting) {
    pass.WakeIn(owed_ - Negligible(tuning));
  }
}

const char* Rests::Check() const {
  if ((state_ == State::kWorking || state_ == State::kResting) != (part_ != nullptr)) {
    return "a rest has no job, or a job no cause to rest";
  }
  if (part_ == nullptr) return owed_ == 0 ? nullptr : "nobody owes the rest that is owed";
  if (state_ == State::kResting && owed_ <= 0) return "a rest has outlasted what was owed";
  if (part_->tier() <= 0) return "the top tier rests";
  if (part_->job->parts.size() > 1 || part_->tenants.size() > 1) return "a part of a job rests";
  return nullptr;
}

}  // namespace weir::core
