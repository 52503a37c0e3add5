// The core's own state, and the steps of a decision. Private to this folder.
//
// Events write only a tenant's inputs. A decision first accounts for the time that has passed under
// the last one, and only then looks at them. Amounts of device time are seconds in a double.
//
// In a crowd nearly all tenants are stopped and quiet, and whether one is busy is a toss of a coin.
// So conditions ask that last, or without a branch.

#ifndef WEIR_SCHEDULER_CORE_STATE_H_
#define WEIR_SCHEDULER_CORE_STATE_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <list>
#include <memory_resource>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "policies/policy.h"
#include "scheduler/core/tuning.h"
#include "scheduler/core/types.h"

namespace weir::core {

struct Device;
struct Job;
struct Seat;

struct Tenant {
  // It has been told to stop, and something of it may still be running.
  bool draining() const { return !quiet && stopping && busy; }

  TenantId id = 0;
  bool busy = false;

  // A stop is a hold that must be confirmed. It stays one, frozen if it was, until the release.
  bool stopping = false;
  bool quiet = false;
  bool frozen = false;
  // The stop began while it was idle, so nobody waited for it.
  bool stopped_idle = false;
  // The serial of the stop's first grant, once that is out.
  uint64_t stop_serial = 0;

  Grant grant;
  // Its job's, as of the last decision.
  Reason reason = Reason::kNone;
  TenantId behind = 0;
  // Its estimated part of the device under the current grants.
  double share = 0;
  double served = 0;
  double held = 0;

  // Inputs. Most decisions read nothing past the entitlement.
  Report report;
  Entitlement entitlement;
  absl::Time silent_at;
  // When the open request is due, and whether it opened since the last decision.
  absl::Time request_due = absl::InfiniteFuture();
  bool new_request = false;

  Seat* seat = nullptr;
  // When it was last busy. The far future while it is.
  absl::Time busy_until = absl::InfinitePast();

  // How long a stop may take by itself.
  absl::Duration drain;
  absl::Time freeze_at;
  absl::Time give_up_at;
  // Since when the top tier has been keeping it from draining.
  std::optional<absl::Time> stalled_at;
};

// A job's tenants on one device.
struct Seat {
  static constexpr int kUnranked = -1;

  bool capped() const { return view.terms.cap < 1; }

  Job* job = nullptr;
  Device* device = nullptr;
  absl::InlinedVector<Tenant*, 1> tenants;
  // What the policy sees. It holds the seat's terms, and whether it is busy.
  Contender view;
  // Until then its tenants need not be looked at again. An event sets it to the far past.
  absl::Time observed_until = absl::InfinitePast();
  // When the first of its busy tenants will have been silent for too long.
  absl::Time silent_at = absl::InfiniteFuture();
  bool held = false;
  bool can_slice = false;
  uint32_t owner = 0;
  double owners_weight = 0;
  // Its tenants that have lately been busy.
  int active = 0;

  Placement placement;
  // Zero is the top tier.
  int tier = kUnranked;
  bool takes_turns = false;
  // Somebody waits for it to go idle, or its time is being measured.
  bool watched = false;
  // The slice that it gets in the top tier.
  absl::Duration top_slice;

  // What this device alone would do with it.
  Reason verdict = Reason::kNone;
  const Seat* beaten_by = nullptr;

  double share = 0;
  double served = 0;
  // How far it is behind the peers that it takes turns with, in seconds for each unit of weight.
  double lag = 0;
  // What its cap still allows. Negative after an overrun.
  double budget = 0;
  bool over_cap = false;
  // Its part of what its tier is owed as a floor.
  double owed = 0;
  // The part of recent time that its tier and those above did not want, and whether that covers the
  // floors beneath it.
  double left_free = 0;
  bool leaves_enough = false;
  double demand = 0;

  // Most decisions read nothing from here on.
  absl::Time burst_start;
  double burst_served = 0;
  std::array<double, 7> bursts{};
  size_t bursts_seen = 0;
};

struct Job {
  // Nothing but other jobs keeps it from running.
  bool available() const { return !held && !over_cap; }

  absl::InlinedVector<Seat*, 1> seats;

  // Whether any of its seats is.
  bool busy = false;
  bool held = false;
  bool over_cap = false;

  // It won one device and lost another, so it gives way on all.
  bool withdrawn = false;
  const Job* gave_way_to = nullptr;
  // In this decision it has come back once, because that job withdrew too.
  bool reinstated = false;
  Reason reason = Reason::kNone;
  TenantId behind = 0;
  bool released = false;
  // When `released` last changed.
  absl::Time since;
  // When it last had work and had been released for long enough to do some.
  absl::Time served_at;

  // While it is being paid a floor: the running time still to come, and when the offer ends.
  double lump = 0;
  absl::Time lump_ends;
  // The time that others leave has not been enough, so nobody is spared.
  bool overdue = false;

  // The last Moment::serial to list it.
  uint64_t seen = 0;

  // No decision reads these.
  uint64_t id = 0;
  std::string name;
};

using Tier = std::span<Seat* const>;

struct Device {
  // The top tier has one turn, which only its `takes_turns` seats need. All the rest share another.
  struct Turns {
    Seat* top = nullptr;
    Seat* lower = nullptr;
  };

  // Those of the job that holds the lower turn.
  struct Rests {
    // It would rest if the device were throttled.
    bool possible = false;
    // Null unless it is.
    const Seat* seat = nullptr;
    double owed = 0;
    bool under_way = false;
    absl::Time not_before = absl::InfinitePast();
  };

  explicit Device(std::pmr::memory_resource* pool) : seats(pool) {}

  std::string id;
  std::pmr::list<Seat> seats;
  // The seats that no operator holds, by tier, and the same cut into tiers.
  std::vector<Seat*> ranking;
  std::vector<Tier> tiers;
  bool sorted = false;
  Turns turns;
  Turns next_turns;
  bool throttled = false;
  Rests rests;

  Policy policy;
  std::string failure;
  // Kept between decisions for its capacity.
  std::vector<Seat*> by_owner;

  absl::Time accounted_at;
  absl::Time renew_at = absl::InfiniteFuture();
  absl::Time wake = absl::InfinitePast();
  uint64_t seen = 0;
};

inline bool HasWork(const Seat* seat) { return seat->job->available() & seat->view.busy; }

inline bool IsResting(const Seat& seat) {
  const Device& device = *seat.device;
  return device.rests.under_way && device.rests.seat == &seat;
}

// A job that is busy only on other devices needs no turn on this one.
inline bool NeedsTurn(const Seat& seat) {
  return seat.takes_turns && (seat.view.busy | !seat.job->busy);
}

// Call it whenever the ranking has changed.
inline void CutIntoTiers(Device& device) {
  device.tiers.clear();
  for (auto first = device.ranking.begin(); first != device.ranking.end();) {
    const auto last = std::find_if(first, device.ranking.end(),
                                   [&](const Seat* seat) { return seat->tier != (*first)->tier; });
    device.tiers.emplace_back(first, last);
    first = last;
  }
}

// One decision. It covers a device and all others that jobs link to it.
struct Moment {
  // Asks for another decision by then.
  void WakeBy(absl::Time time) { wake = std::min(wake, time); }
  void WakeIn(double seconds) { soonest_seconds = std::min(soonest_seconds, seconds); }

  const Tuning& tuning;
  absl::Time now;
  // Gets the tenants whose grant or whose reason to wait has changed.
  std::vector<TenantId>& restated;
  // Room for a policy's snapshot. All devices use the same, so that it stays in the cache.
  std::vector<Contender>& contenders;
  uint64_t serial = 0;
  std::vector<Device*> devices = {};
  std::vector<Job*> jobs = {};
  absl::Time wake = absl::InfiniteFuture();
  double soonest_seconds = HUGE_VAL;
};

// The steps, in order.

// ledger.cc: charges the time since the last call to those who ran in it.
void Account(const Tuning& tuning, absl::Time now, Device& device);
// observe.cc: brings seats and jobs up to date with their tenants' inputs.
void Observe(Moment& moment);
// ranking.cc: asks the policy, and works out how each tier is shared.
void Rank(Moment& moment, Device& device);
// rests.cc: begins and ends a rest. Account and Project call the other two.
void PlanRest(const Moment& moment, Device& device);
void AccountRest(const Tuning& tuning, Device& device, double elapsed);
void ProjectRest(Moment& moment, const Device& device);
// turns.cc: settles which jobs may run.
void Choose(Moment& moment);
// grants.cc: stops the others, releases those as soon as that is safe, and tells each tenant.
void Enact(Moment& moment, std::vector<Delivery>& deliveries);
// ledger.cc: sets the shares that time is charged by from now, and foresees when they force a
// change.
void Project(Moment& moment, Device& device);

// How far `rival` must be behind `holder`, in lag, to take its turn.
inline double TurnMargin(double round, const Seat& holder, const Seat& rival) {
  return round / 2 / (holder.placement.weight + rival.placement.weight);
}

// What a job that ran over its cap must save up before it runs again.
inline double ResumingBudget(const Tuning& tuning, const Seat& seat) {
  const double cap = seat.view.terms.cap;
  return cap * (1 - cap) * absl::ToDoubleSeconds(tuning.cap_period);
}

}  // namespace weir::core

#endif  // WEIR_SCHEDULER_CORE_STATE_H_
