// From who may run to what each tenant is told.
//
// There are two kinds of hold. A pause only closes the gates: it is for the job that will run again
// the moment a higher tier is done, and costs one message each way. A stop is for everyone else:
// the tenant confirms that nothing of it runs, and is frozen if that takes long.

#include <algorithm>
#include <utility>

#include "scheduler/core/state.h"

namespace weir::core {
namespace {

bool OnlyPauses(const Seat& seat) {
  // With no short slice, a batch that runs on during a pause would escape the cap.
  if (!seat.job->available() || (seat.capped() && !seat.can_slice)) return false;
  if (seat.tier > 0) return &seat == seat.device->turns.lower && !IsResting(seat);
  // Held for the sake of another device, while nobody wants this one.
  return seat.job->reason == Reason::kBehind &&
         std::ranges::none_of(seat.device->ranking, [&](const Seat* other) {
           return other != &seat && other->view.busy;
         });
}

void BeginStop(const Moment& moment, Tenant& tenant) {
  const Tuning& tuning = moment.tuning;
  const absl::Duration batch = tenant.grant.batch;
  tenant.stopping = true;
  tenant.stopped_idle = !tenant.busy;
  tenant.quiet = false;
  tenant.stop_serial = 0;
  tenant.drain =
      tuning.freeze_after + (batch > absl::ZeroDuration() ? batch : tuning.default_batch);
  tenant.freeze_at = moment.now + tenant.drain;
  tenant.give_up_at = moment.now + tuning.handover_timeout;
  tenant.stalled_at.reset();
}

// Beneath a busy top tier nothing drains and nobody is waiting to start, so a freeze would only
// disturb the top tier.
bool IsStalled(const Seat& seat) {
  if (seat.tier <= 0 || !seat.job->available()) return false;
  for (const Seat* other : seat.device->ranking) {
    if (other->tier > 0) break;
    if (other->view.busy && other->job->reason == Reason::kNone) return true;
  }
  return false;
}

void Stop(Moment& moment, const Seat& seat, Tenant& tenant) {
  const bool only_rests = IsResting(seat) && &seat == seat.device->turns.lower;
  const bool may_freeze = tenant.report.abilities.freeze && !tenant.frozen && !only_rests;
  const bool freeze_now = may_freeze && seat.job->held;
  if (!tenant.stopping || freeze_now) BeginStop(moment, tenant);
  tenant.frozen |= freeze_now;
  if (!tenant.draining()) return;

  if (tenant.stalled_at) {
    // The timeout only pauses, so that gaps too short for a drain still add up to a freeze.
    tenant.give_up_at += moment.now - *tenant.stalled_at;
    tenant.freeze_at = std::min(moment.now + tenant.drain, tenant.give_up_at - tenant.drain);
    tenant.stalled_at.reset();
  }
  if (IsStalled(seat)) {
    tenant.stalled_at = moment.now;
    return;
  }
  if (may_freeze && moment.now >= tenant.freeze_at) tenant.frozen = true;
  if (may_freeze && !tenant.frozen) moment.WakeBy(tenant.freeze_at);
  if (moment.now < tenant.give_up_at) moment.WakeBy(tenant.give_up_at);
}

// A tenant that must stop before `seat` starts. A higher tier waits for a lower one only where both
// would have short slices, or to be paid its floor.
const Tenant* Predecessor(const Moment& moment, const Seat& seat) {
  if (!NeedsTurn(seat)) return nullptr;
  for (const Seat& other : seat.device->seats) {
    if (other.job == seat.job || other.job->reason == Reason::kNone) continue;
    for (const Tenant* tenant : other.tenants) {
      if (!tenant->draining() || moment.now >= tenant->give_up_at) continue;
      const bool both_short = seat.tier > 0 && tenant->grant.slice == moment.tuning.short_slice;
      if (other.tier <= seat.tier || both_short || seat.job->lump > 0) return tenant;
    }
  }
  return nullptr;
}

void AwaitPredecessors(Moment& moment, Job& job) {
  for (const Seat* seat : job.seats) {
    if (const Tenant* last = Predecessor(moment, *seat)) {
      job.reason = Reason::kHandover;
      job.behind = last->id;
    }
  }
}

// The tenant of a seat that may have a short slice: the one that does its work, if only one does.
const Tenant* Worker(const Moment& moment, const Seat& seat) {
  if (seat.tenants.size() == 1) return seat.tenants.front();
  const Tenant* latest = std::ranges::max(seat.tenants, {}, &Tenant::busy_until);
  const bool crowded = std::ranges::any_of(seat.tenants, [&](const Tenant* other) {
    return other != latest && moment.now < other->busy_until + moment.tuning.crowding;
  });
  return crowded ? nullptr : latest;
}

bool MayBeRunning(const Seat& seat, const Tenant& tenant) {
  return seat.job->released || (!tenant.quiet && tenant.busy);
}

// Of the tenants that may be running, the only one to have a short slice. One that has not stopped
// may not be listening, so it keeps its slice, and the turn's holder does without.
const Tenant* ShortSliceOwner(const Moment& moment, const Device& device) {
  const Seat* holder = device.turns.lower;
  for (const Seat& seat : device.seats) {
    if (&seat == holder) continue;
    for (const Tenant* tenant : seat.tenants) {
      if (tenant->draining() && tenant->grant.slice == moment.tuning.short_slice) return tenant;
    }
  }
  return holder != nullptr ? Worker(moment, *holder) : nullptr;
}

// A launch can cross its tenant's idle report, and then runs beside the next holder until it ends
// or is frozen. Each change of slice is a driver call that disturbs the top tier, and would cost
// more.
bool KeepsShortSlice(const Moment& moment, const Tenant& tenant, const Tenant* owner) {
  const Seat& seat = *tenant.seat;
  if (tenant.grant.slice != moment.tuning.short_slice) return false;
  if (seat.job->released && &seat != seat.device->turns.lower) return false;
  if (owner == nullptr || !(owner->stopped_idle || tenant.stopped_idle)) return false;
  return !owner->draining() || (owner->report.abilities.freeze && moment.now < owner->give_up_at);
}

Grant GrantFor(const Moment& moment, const Seat& seat, const Tenant& tenant,
               const Tenant* short_slice_owner) {
  const Tuning& tuning = moment.tuning;
  Grant grant;
  grant.hold = !seat.job->released;
  grant.confirm = tenant.stopping;
  grant.confirm_lazily = tenant.stopping && !seat.job->held;
  grant.freeze = tenant.frozen;
  grant.prompt = seat.watched || seat.job->lump > 0;
  if (seat.tier > 0) {
    grant.batch = tuning.short_batch;
    const bool ready =
        &tenant == Worker(moment, seat) &&
        (!MayBeRunning(seat, tenant) || KeepsShortSlice(moment, tenant, short_slice_owner));
    if (ready || &tenant == short_slice_owner) grant.slice = tuning.short_slice;
  } else if (seat.tier == 0) {
    if (seat.takes_turns || seat.capped()) grant.batch = tuning.metered_batch;
    grant.slice = seat.top_slice;
  }
  if (!tenant.report.abilities.slice) grant.slice = absl::ZeroDuration();
  if (grant != Grant{}) grant.lease = tuning.lease;
  grant.memory_bytes = tenant.entitlement.terms.memory;
  grant.serial = tenant.grant.serial;
  return grant;
}

// A device's leases are all renewed together, so that it needs one timer.
void Deliver(Moment& moment, Device& device, std::vector<Delivery>& deliveries) {
  const Tuning& tuning = moment.tuning;
  const bool renewing = moment.now >= device.renew_at;
  // The daemon was stopped, and tenants have been running since their leases ran out.
  const bool lapsed = moment.now >= device.renew_at + (tuning.lease - tuning.renewal);
  const Tenant* owner = ShortSliceOwner(moment, device);
  if (renewing) deliveries.reserve(deliveries.size() + device.seats.size());
  bool leased = false;
  for (const Seat& seat : device.seats) {
    for (Tenant* tenant : seat.tenants) {
      if (lapsed && tenant->stopping) BeginStop(moment, *tenant);
      const Grant grant = GrantFor(moment, seat, *tenant, owner);
      const bool new_stop = tenant->stopping && tenant->stop_serial == 0;
      const bool changed = grant != tenant->grant || grant.serial == 0 || new_stop;
      if (changed) {
        tenant->grant = grant;
        ++tenant->grant.serial;
      }
      if (changed || tenant->reason != seat.job->reason || tenant->behind != seat.job->behind) {
        tenant->reason = seat.job->reason;
        tenant->behind = seat.job->behind;
        moment.restated.push_back(tenant->id);
      }
      if (new_stop) tenant->stop_serial = tenant->grant.serial;
      const bool has_lease = grant.lease > absl::ZeroDuration();
      if (changed || (renewing && has_lease)) {
        deliveries.push_back({tenant->id, tenant->grant, seat.job->reason, !changed});
      }
      leased |= has_lease;
    }
  }
  if (!leased || renewing) device.renew_at = absl::InfiniteFuture();
  if (leased) device.renew_at = std::min(device.renew_at, moment.now + tuning.renewal);
  moment.WakeBy(device.renew_at);
}

}  // namespace

void Enact(Moment& moment, std::vector<Delivery>& deliveries) {
  for (Job* job : moment.jobs) {
    if (job->reason == Reason::kNone) continue;
    for (const Seat* seat : job->seats) {
      const bool pauses = OnlyPauses(*seat);
      for (Tenant* tenant : seat->tenants) {
        if (tenant->stopping || !pauses) Stop(moment, *seat, *tenant);
      }
    }
  }
  for (Job* job : moment.jobs) {
    if (job->reason == Reason::kNone && !job->released) AwaitPredecessors(moment, *job);
    const bool released = job->reason == Reason::kNone;
    if (std::exchange(job->released, released) != released) job->since = moment.now;
    if (!released) continue;
    for (const Seat* seat : job->seats) {
      for (Tenant* tenant : seat->tenants) {
        tenant->stopping = tenant->quiet = tenant->frozen = tenant->stopped_idle = false;
        tenant->stop_serial = 0;
      }
    }
  }
  for (Device* device : moment.devices) Deliver(moment, *device, deliveries);
}

}  // namespace weir::core
