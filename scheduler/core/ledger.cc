// Device time: who has had it, and what follows for caps, turns and floors.

#include <algorithm>
#include <cmath>

#include "scheduler/core/state.h"

namespace weir::core {
namespace {

// The next value of a moving average. Left to decay, it would reach denormal numbers, which are
// slow.
double Average(double before, double kept, bool sample) {
  return std::max(before * kept + sample * (1 - kept), 1e-9);
}

// It has work, and only its own tier stands in its way.
bool Competes(const Seat& seat) {
  const Reason reason = seat.job->reason;
  const bool in_line = reason == Reason::kTurn || reason == Reason::kNone ||
                       reason == Reason::kHandover || reason == Reason::kRest;
  return seat.takes_turns & in_line & seat.view.busy;
}

// It has work, and is owed a floor while it waits.
bool Deserves(const Seat& seat) { return seat.job->available() & seat.job->busy; }

bool IsServed(const Seat* seat) { return seat->job->released && seat->job->busy; }

// The part of the elapsed time that was not the run-up of the job's release.
double PastRunUp(const Tuning& tuning, const Job& job, absl::Time now, double elapsed) {
  if (!job.released) return 1;
  return std::clamp(absl::ToDoubleSeconds(now - job.since - tuning.run_up) / elapsed, 0.0, 1.0);
}

// Lags are kept around a mean of zero among those who compete, so that a newcomer starts level.
// The others gain too, but only enough to take the turn when they return: time that they did not
// want is lent, never owed.
void AccountTurns(const Tuning& tuning, Tier tier, double elapsed) {
  double weights = 0;
  double weighted_lags = 0;
  for (Seat* seat : tier) {
    const double weight = seat->placement.weight;
    if (seat->share > 0) seat->lag -= seat->share * elapsed / weight;
    if (!seat->takes_turns) seat->lag = 0;
    const double counted = weight * Competes(*seat);
    weights += counted;
    weighted_lags += counted * seat->lag;
  }
  if (weights == 0) return;
  const double shift = -weighted_lags / weights;
  const double round = absl::ToDoubleSeconds(tuning.round);
  const double longest = absl::ToDoubleSeconds(tuning.longest_lag);
  for (Seat* seat : tier) {
    const double weight = seat->placement.weight;
    const std::array most{std::max(seat->lag, round / (weight + weights)), longest / weight};
    seat->lag = std::clamp(seat->lag + shift, -longest / weight, most[Competes(*seat)]);
  }
}

bool ClaimsFloor(Tier tier) {
  return tier.front()->tier > 0 && std::ranges::any_of(tier, [](auto* s) { return Deserves(*s); });
}

// The debt is the tier's, but it is kept with the seats, since a policy may regroup them.
void AccountFloor(const Tuning& tuning, Tier tier, double floor, absl::Time now, double elapsed) {
  int deserving = 0;
  double owed = 0;
  double share = 0;
  for (const Seat* seat : tier) {
    // A job that runs on its other devices is not starving on this one.
    const double had = IsServed(seat) && !seat->view.busy ? 1 : seat->share;
    if (had > 0) share += had * PastRunUp(tuning, *seat->job, now, elapsed);
    deserving += Deserves(*seat);
    owed += seat->owed;
  }
  if (share >= floor) {
    const double left = std::max(owed - (share - floor) * elapsed, 0.0);
    for (Seat* seat : tier) seat->owed = left > 0 ? seat->owed * left / owed : 0;
    return;
  }
  if (deserving == 0) return;
  const double each = (floor - share) * elapsed / deserving;
  for (Seat* seat : tier) seat->owed += each * Deserves(*seat);
}

void AccountFloors(const Tuning& tuning, const Device& device, absl::Time now, double elapsed) {
  int claims = 0;
  for (const Tier tier : device.tiers) claims += ClaimsFloor(tier);
  const double all = std::min(tuning.floor * tuning.most_floors, 0.5);
  const double floor = std::min(tuning.floor, all / std::max(claims, 1));

  const double kept = std::exp(-elapsed / absl::ToDoubleSeconds(tuning.floor_window));
  bool wanted = false;
  for (const Tier tier : device.tiers) {
    AccountFloor(tuning, tier, floor, now, elapsed);
    claims -= ClaimsFloor(tier);
    wanted = wanted || std::ranges::any_of(tier, HasWork);
    for (Seat* seat : tier) {
      seat->left_free = Average(seat->left_free, kept, !wanted);
      seat->leaves_enough = seat->left_free >= floor * claims;
    }
  }
}

void ProjectShares(const Tuning& tuning, Device& device) {
  const double driver_slice = absl::ToDoubleSeconds(tuning.driver_slice);
  double slices = 0;
  for (Seat& seat : device.seats) {
    for (Tenant* tenant : seat.tenants) {
      tenant->share = 0;
      if (!tenant->draining() && (tenant->grant.hold || !tenant->busy)) continue;
      const double slice = absl::ToDoubleSeconds(tenant->grant.slice);
      tenant->share = slice > 0 ? slice : driver_slice;
      slices += tenant->share;
    }
  }
  for (Seat& seat : device.seats) {
    seat.share = 0;
    if (slices == 0) continue;
    for (Tenant* tenant : seat.tenants) seat.share += tenant->share /= slices;
  }
}

void ProjectCap(Moment& moment, const Seat& seat) {
  const double gain = seat.view.terms.cap - seat.share;
  if (seat.over_cap && gain > 0) {
    moment.WakeIn((ResumingBudget(moment.tuning, seat) - seat.budget) / gain);
  } else if (!seat.over_cap && gain < 0) {
    moment.WakeIn(seat.budget / -gain);
  }
}

void ProjectTurn(Moment& moment, const Device& device, const Seat* holder) {
  if (holder == nullptr || holder->share == 0) return;
  const double round = absl::ToDoubleSeconds(moment.tuning.round);
  for (const Seat* rival : device.tiers[holder->tier]) {
    if (rival == holder || !Competes(*rival)) continue;
    const double lead = TurnMargin(round, *holder, *rival) - (rival->lag - holder->lag);
    if (lead > 0) moment.WakeIn(lead * holder->placement.weight / holder->share);
  }
}

}  // namespace

void Account(const Tuning& tuning, absl::Time now, Device& device) {
  // While anyone is busy decisions come more often than this, unless the daemon was stopped. Its
  // grants then lapsed, and nobody is charged for that time.
  const double elapsed = absl::ToDoubleSeconds(std::min(now - device.accounted_at, tuning.lease));
  device.accounted_at = now;
  if (elapsed <= 0) return;

  const double kept = std::exp(-elapsed / absl::ToDoubleSeconds(tuning.demand_window));
  for (Seat& seat : device.seats) {
    for (Tenant* tenant : seat.tenants) {
      tenant->served += tenant->share * elapsed;
      tenant->held += elapsed * (tenant->grant.hold & tenant->busy);
    }
    const double served = seat.share * elapsed;
    if (served > 0) {
      seat.view.served = absl::Seconds(seat.served += served);
      seat.view.burst_served = absl::Seconds(seat.burst_served += served);
    }
    if (seat.capped()) seat.budget += seat.view.terms.cap * elapsed - served;
    seat.demand = Average(seat.demand, kept, seat.view.busy);
    Job& job = *seat.job;
    if (IsServed(&seat) && now > job.since + tuning.run_up) job.served_at = now;
    if (job.lump > 0 && IsServed(&seat) && &seat == job.seats.front()) job.lump -= elapsed;
  }
  for (const Tier tier : device.tiers) AccountTurns(tuning, tier, elapsed);
  AccountFloors(tuning, device, now, elapsed);
  AccountRest(tuning, device, elapsed);
}

// A floor falls due slowly enough to be noticed at a lease's renewal, and needs no timer.
void Project(Moment& moment, Device& device) {
  ProjectShares(moment.tuning, device);
  for (const Seat& seat : device.seats) {
    if (seat.capped()) ProjectCap(moment, seat);
    if (seat.job->lump > 0 && IsServed(&seat)) moment.WakeIn(seat.job->lump);
  }
  ProjectTurn(moment, device, device.turns.top);
  ProjectTurn(moment, device, device.turns.lower);
  ProjectRest(moment, device);
}

}  // namespace weir::core
