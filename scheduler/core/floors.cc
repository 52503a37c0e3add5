#include "scheduler/core/floors.h"

#include <algorithm>
#include "scheduler/core/state.h"

namespace weir::core {
namespace {

using State = FloorPayment::State;

// It has work, and is owed a floor while it waits.
bool Deserves(const Job& job) { return job.available() && job.busy; }

bool IsServed(const Job& job) { return job.released && job.busy; }

bool ClaimsFloor(Tier tier) {
  return tier.front()->tier() > 0 &&
         std::ranges::any_of(tier, [](const JobPart* part) { return Deserves(*part->job); });
}

// The part of the elapsed time that was not the run-up of the job's release.
double PastRunUp(const Tuning& tuning, const Job& job, absl::Time now, double elapsed) {
  if (!job.released) return 1;
  return std::clamp(absl::ToDoubleSeconds(now - job.since - tuning.run_up) / elapsed, 0.0, 1.0);
}

}  // namespace

bool FloorPayment::Spares(const JobPart& higher, const JobPart& paid) {
  return higher.tier() < paid.tier() && higher.floor.leaves_enough_ &&
         paid.job->floor.state_ != State::kOverdue;
}

void Floors::AccountPayment(const Tuning& tuning, absl::Time now, JobPart& part, double elapsed) {
  Job& job = *part.job;
  if (!IsServed(job)) return;
  if (now > job.since + tuning.run_up) job.floor.served_at_ = now;
  // Once for the job, however many devices it has.
  if (!job.floor.is_paid() || &part != job.parts.front()) return;
  job.floor.left_ -= elapsed;
  if (job.floor.left_ <= 0) job.floor.state_ = State::kNone;
}

void Floors::AccountTier(const Tuning& tuning, absl::Time now, Tier tier, double floor,
                         double elapsed) {
  int deserving = 0;
  double owed = 0;
  double share = 0;
  for (const JobPart* part : tier) {
    // A job that runs on its other devices is not starving on this one.
    const double had = IsServed(*part->job) && !part->demand.busy() ? 1 : part->share;
    if (had > 0) share += had * PastRunUp(tuning, *part->job, now, elapsed);
    deserving += Deserves(*part->job);
    owed += part->floor.owed_;
  }
  if (share >= floor) {
    const double left = std::max(owed - (share - floor) * elapsed, 0.0);
    for (JobPart* part : tier) part->floor.owed_ = left > 0 ? part->floor.owed_ * left / owed : 0;
    return;
  }
  for (JobPart* part : tier) {
    if (Deserves(*part->job)) part->floor.owed_ += (floor - share) * elapsed / deserving;
  }
}

void Floors::Account(const Tuning& tuning, absl::Time now, DeviceState& device, double elapsed) {
  for (JobPart& part : device.parts) AccountPayment(tuning, now, part, elapsed);

  auto claims = static_cast<int>(std::ranges::count_if(device.ranking.tiers(), ClaimsFloor));
  const double all = std::min(tuning.floor * tuning.most_floors, 0.5);
  const double floor = std::min(tuning.floor, all / std::max(claims, 1));
  const double kept = MovingAverage::Kept(elapsed, tuning.floor_window);
  bool wanted = false;
  for (const Tier tier : device.ranking.tiers()) {
    AccountTier(tuning, now, tier, floor, elapsed);
    // Now only those beneath this tier.
    claims -= ClaimsFloor(tier);
    wanted = wanted || std::ranges::any_of(tier, HasWork);
    for (JobPart* part : tier) {
      part->floor.left_free_.Add(kept, !wanted);
      part->floor.leaves_enough_ = part->floor.left_free_.value() >= floor * claims;
    }
  }
}

// None if one of the tier's jobs is running.
Job* Floors::LongestStarved(Tier tier) {
  Job* longest = nullptr;
  for (const JobPart* part : tier) {
    Job* job = part->job;
    if (!Deserves(*job)) continue;
    if (job->released) return nullptr;
    if (longest == nullptr || job->floor.served_at_ < longest->floor.served_at_) longest = job;
  }
  return longest;
}

void Floors::Update(Pass& pass) {
  const Tuning& tuning = pass.tuning;
  bool paying = false;
  for (Job* job : pass.jobs) {
    FloorPayment& payment = job->floor;
    if (!payment.is_paid()) continue;
    if (paying || pass.now >= payment.ends_at_ || !job->available()) {
      payment.state_ = State::kNone;
    } else {
      pass.WakeBy(payment.ends_at_);
      paying = true;
    }
  }
  if (paying) return;

  Job* chosen = nullptr;
  const double lump = absl::ToDoubleSeconds(tuning.floor_lump);
  double most = lump;
  for (const DeviceState* device : pass.devices) {
    for (const Tier tier : device->ranking.tiers()) {
      double owed = 0;
      for (const JobPart* part : tier) owed += part->floor.owed_;
      if (Job* longest = owed >= most ? LongestStarved(tier) : nullptr) {
        chosen = longest;
        most = owed;
      }
    }
  }
  if (chosen == nullptr) return;
  FloorPayment& payment = chosen->floor;
  payment.state_ = most >= tuning.overdue_lumps * lump ? State::kOverdue : State::kDue;
  payment.left_ = std::min(most, 2 * lump);
  // The offer outlasts the pauses of a job that waits for each step, but not a job that has ended.
  payment.ends_at_ = pass.now + tuning.handover_timeout + 3 * tuning.floor_lump;
  pass.WakeBy(payment.ends_at_);
}

void Floors::Project(Pass& pass) {
  for (const Job* job : pass.jobs) {
    if (job->floor.is_paid() && IsServed(*job)) pass.WakeIn(job->floor.left_);
  }
}

const char* Floors::Check(const DeviceState& device) {
  int paid = 0;
  for (const JobPart& part : device.parts) {
    if (!(part.floor.owed_ >= 0 && std::isfinite(part.floor.owed_))) return "a floor is negative";
    const FloorPayment& payment = part.job->floor;
    if (!payment.is_paid()) continue;
    if (++paid > 1) return "two floors are being paid";
    if (payment.left_ <= 0) return "a payment has outlasted its lump";
    if (!part.job->available()) return "a floor beats a hold or a cap";
  }
  return nullptr;
}

}  // namespace weir::core
