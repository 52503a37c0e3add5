#include <algorithm>
#include <utility>

#include "scheduler/core/state.h"

namespace weir::core {
namespace {

void ObserveTenant(const Moment& moment, Tenant& tenant) {
  const Report& report = tenant.report;
  tenant.busy = (report.busy || report.request) && moment.now < tenant.silent_at;
  tenant.busy_until =
      tenant.busy ? absl::InfiniteFuture() : std::min(tenant.busy_until, moment.now);
  if (tenant.stop_serial != 0 && report.quiet >= tenant.stop_serial &&
      report.quiet <= tenant.grant.serial) {
    tenant.quiet = true;
  }
}

void MergeTerms(Seat& seat) {
  Contender& view = seat.view;
  const Entitlement& first = seat.tenants.front()->entitlement;
  view.terms = first.terms;
  seat.owner = first.owner;
  seat.owners_weight = first.owners_weight;
  view.nice = first.nice;
  view.highest_priority = first.highest_priority;
  for (const Tenant* tenant : std::span(seat.tenants).subspan(1)) {
    const Entitlement& other = tenant->entitlement;
    view.terms.priority = std::max(view.terms.priority, other.terms.priority);
    view.terms.weight = std::max(view.terms.weight, other.terms.weight);
    view.terms.cap = std::min(view.terms.cap, other.terms.cap);
    view.terms.deadline = std::min(view.terms.deadline, other.terms.deadline);
    seat.owners_weight = std::max(seat.owners_weight, other.owners_weight);
    view.nice = std::min(view.nice, other.nice);
    view.highest_priority = std::max(view.highest_priority, other.highest_priority);
  }
}

void EndBurst(Seat& seat) {
  const double length = std::exchange(seat.burst_served, 0);
  seat.view.burst_served = absl::ZeroDuration();
  if (length == 0) return;
  seat.bursts[seat.bursts_seen++ % seat.bursts.size()] = length;
  auto copy = seat.bursts;
  const std::span recent(copy.data(), std::min(seat.bursts_seen, copy.size()));
  std::ranges::sort(recent);
  seat.view.median_burst = absl::Seconds(recent[(recent.size() - 1) / 2]);
  seat.view.longest_burst = absl::Seconds(recent.back());
}

void ObserveCap(const Tuning& tuning, Seat& seat) {
  if (!seat.capped()) {
    seat.over_cap = false;
    return;
  }
  const double most = seat.view.terms.cap * absl::ToDoubleSeconds(tuning.cap_period);
  seat.budget = std::min(seat.budget, most);
  seat.over_cap = seat.over_cap ? seat.budget < ResumingBudget(tuning, seat) : seat.budget <= 0;
}

void ObserveTenants(const Moment& moment, Seat& seat) {
  Contender& view = seat.view;
  const bool was_busy = std::exchange(view.busy, false);
  bool new_request = false;
  view.due = seat.observed_until = seat.silent_at = absl::InfiniteFuture();
  seat.held = false;
  seat.can_slice = true;
  seat.active = 0;
  for (Tenant* tenant : seat.tenants) {
    ObserveTenant(moment, *tenant);
    view.busy |= tenant->busy;
    seat.held |= tenant->entitlement.held;
    seat.can_slice &= tenant->report.abilities.slice;
    new_request |= std::exchange(tenant->new_request, false);
    const absl::Time active_until = tenant->busy_until + moment.tuning.crowding;
    if (moment.now < active_until) {
      ++seat.active;
      seat.observed_until = std::min(seat.observed_until, active_until);
    }
    if (tenant->busy) {
      view.due = std::min(view.due, tenant->request_due);
      seat.silent_at = std::min(seat.silent_at, tenant->silent_at);
    }
  }
  seat.observed_until = std::min(seat.observed_until, seat.silent_at);
  MergeTerms(seat);

  if (view.busy != was_busy || new_request) {
    EndBurst(seat);
    seat.burst_start = moment.now;
  }
  if (view.busy && view.due == absl::InfiniteFuture()) {
    view.due = seat.burst_start + view.terms.deadline;
  }
}

void ObserveSeat(Moment& moment, Seat& seat) {
  const Tuning& tuning = moment.tuning;
  if (moment.now >= seat.observed_until) ObserveTenants(moment, seat);
  moment.WakeBy(seat.silent_at);
  ObserveCap(tuning, seat);
  seat.view.greedy = seat.demand > (seat.view.greedy ? tuning.greedy_until : tuning.greedy_above);
}

}  // namespace

void Observe(Moment& moment) {
  for (Job* job : moment.jobs) {
    job->busy = job->held = job->over_cap = false;
    for (Seat* seat : job->seats) {
      ObserveSeat(moment, *seat);
      job->busy |= seat->view.busy;
      job->over_cap |= seat->over_cap;
      job->held |= seat->held;
    }
  }
}

}  // namespace weir::core
