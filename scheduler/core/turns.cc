// Who may run. Each device judges by itself, and a job runs only if all its devices agree.

#include <algorithm>
#include <tuple>

#include "scheduler/core/state.h"

namespace weir::core {
namespace {

bool Wants(const Seat* seat) { return !seat->job->withdrawn & HasWork(seat); }
bool IsPaid(const Job* job) { return job->lump > 0 && job->busy; }

// None if one of the tier's jobs is running.
Job* LongestStarved(Tier tier) {
  Job* longest = nullptr;
  for (const Seat* seat : tier) {
    Job* job = seat->job;
    if (!job->busy || !job->available()) continue;
    if (job->released) return nullptr;
    if (longest == nullptr || job->served_at < longest->served_at) longest = job;
  }
  return longest;
}

// Starts paying a floor, to one job at a time: the one of a starving tier that has waited longest.
void OfferFloor(Moment& moment) {
  bool paying = false;
  for (Job* job : moment.jobs) {
    if (job->lump <= 0) continue;
    if (paying || moment.now >= job->lump_ends || !job->available()) job->lump = 0;
    if (job->lump > 0) moment.WakeBy(job->lump_ends);
    paying = paying || job->lump > 0;
  }
  if (paying) return;

  Job* chosen = nullptr;
  const double lump = absl::ToDoubleSeconds(moment.tuning.floor_lump);
  double most = lump;
  for (const Device* device : moment.devices) {
    for (const Tier tier : device->tiers) {
      double owed = 0;
      for (const Seat* seat : tier) owed += seat->owed;
      if (Job* longest = owed >= most ? LongestStarved(tier) : nullptr) {
        chosen = longest;
        most = owed;
      }
    }
  }
  if (chosen == nullptr) return;
  // The offer outlasts the pauses of a job that waits for each step, but not a job that has ended.
  chosen->lump = std::min(most, 2 * lump);
  chosen->overdue = most >= moment.tuning.overdue_lumps * lump;
  chosen->lump_ends = moment.now + moment.tuning.handover_timeout + 3 * moment.tuning.floor_lump;
  moment.WakeBy(chosen->lump_ends);
}

// The highest tier takes the turn at once. Within a tier the holder keeps it until it is idle, or a
// margin ahead of a peer. If nobody wants it, it stays where it was, to save that job a message.
Seat* NextHolder(const Tuning& tuning, Tier seats, const Seat* last, bool (*wants)(const Seat*)) {
  const auto merit = [](const Seat* s) { return std::tuple(-s->tier, s->lag, s->job->released); };
  Seat* holder = nullptr;
  Seat* first = nullptr;
  Seat* best = nullptr;
  for (Seat* seat : seats) {
    if (!seat->takes_turns || !seat->job->available()) continue;
    if (seat == last) holder = seat;
    if (first == nullptr) first = seat;
    if ((best == nullptr || merit(seat) > merit(best)) && wants(seat)) best = seat;
  }
  if (best == nullptr) return holder != nullptr ? holder : first;
  if (holder == nullptr || !wants(holder) || best->tier < holder->tier) return best;
  const double margin = TurnMargin(absl::ToDoubleSeconds(tuning.round), *holder, *best);
  return best->lag - holder->lag >= margin ? best : holder;
}

void Judge(const Tuning& tuning, Device& device) {
  const Tier all = device.ranking;
  const auto beneath = std::ranges::find_if(all, [](const Seat* seat) { return seat->tier > 0; });
  const Tier top(all.begin(), beneath);
  const auto first = [](Tier seats, auto matches) -> Seat* {
    const auto found = std::ranges::find_if(seats, matches);
    return found != seats.end() ? *found : nullptr;
  };
  const Seat* above = first(top, Wants);
  Seat* paid = first(all, [](const Seat* seat) { return IsPaid(seat->job) && Wants(seat); });
  // A higher tier that is not what starves `poor` keeps its place ahead of it.
  const auto is_spared = [](const Seat* seat, const Seat* poor) {
    return seat->tier < poor->tier && seat->leaves_enough && !poor->job->overdue;
  };
  const auto preemptor = [&](const Seat* poor) {
    return first(all, [&](const Seat* seat) { return Wants(seat) && is_spared(seat, poor); });
  };
  const Seat* ahead_of_paid = paid != nullptr ? preemptor(paid) : nullptr;

  Device::Turns& next = device.next_turns;
  next.top = NextHolder(tuning, top, device.turns.top, Wants);
  // Beneath a busy tier nobody runs, so a job that has withdrawn has no turn to give away.
  next.lower = NextHolder(tuning, Tier(beneath, all.end()), device.turns.lower,
                          above != nullptr ? HasWork : Wants);
  if (paid != nullptr && paid->takes_turns && (ahead_of_paid == nullptr || above != nullptr)) {
    (paid->tier == 0 ? next.top : next.lower) = paid;
  }

  for (Seat* seat : all) {
    const Seat* holder = seat->tier == 0 ? next.top : next.lower;
    std::tie(seat->verdict, seat->beaten_by) = [&]() -> std::pair<Reason, const Seat*> {
      if (IsPaid(seat->job) && preemptor(seat) == nullptr) return {};
      if (paid != nullptr && ahead_of_paid == nullptr && !is_spared(seat, paid)) {
        return {Reason::kFloor, paid};
      }
      if (seat->tier > 0 && above != nullptr) return {Reason::kBehind, above};
      if (holder == seat && IsResting(*seat)) return {Reason::kRest, top.front()};
      if (holder == nullptr || holder == seat) return {};
      if (holder->tier < seat->tier && Wants(holder)) return {Reason::kBehind, holder};
      if (NeedsTurn(*seat)) return {Reason::kTurn, holder};
      return {};
    }();
  }
}

// The seat that keeps the job from running, if any. A higher tier is the better reason.
const Seat* Obstacle(const Job& job) {
  const Seat* obstacle = nullptr;
  for (const Seat* seat : job.seats) {
    if (seat->verdict == Reason::kNone) continue;
    if (obstacle == nullptr || obstacle->verdict == Reason::kTurn) obstacle = seat;
  }
  return obstacle;
}

// It takes one device from others, and cannot use it for lack of another.
bool IsSplit(const Job* job) {
  return job->seats.size() > 1 && !job->withdrawn && Obstacle(*job) != nullptr &&
         std::ranges::any_of(job->seats, [](const Seat* seat) {
           return seat->verdict == Reason::kNone && HasWork(seat);
         });
}

void Explain(Job& job) {
  const Seat* obstacle = Obstacle(job);
  job.reason = obstacle != nullptr ? obstacle->verdict : Reason::kNone;
  job.behind = 0;
  if (obstacle == nullptr) return;
  job.gave_way_to = obstacle->beaten_by->job;
  job.behind = std::ranges::max(obstacle->beaten_by->tenants, {}, &Tenant::busy)->id;
}

// Makes split jobs give way, and returns whether there were any.
bool WithdrawSplitJobs(Moment& moment) {
  std::vector<Job*> split;
  std::ranges::copy_if(moment.jobs, std::back_inserter(split), IsSplit);
  if (split.empty()) return false;

  std::vector<Job*> losers;
  std::ranges::copy_if(split, std::back_inserter(losers), [](const Job* job) {
    return std::ranges::any_of(job->seats, [](const Seat* seat) {
      return seat->verdict != Reason::kNone && !IsSplit(seat->beaten_by->job);
    });
  });
  if (losers.empty()) {
    // They wait for each other in a ring. One that is running may finish its turn, and then the
    // longest wait wins.
    const absl::Duration turn = moment.tuning.round / 2;
    const auto claim = [&](const Job* job) {
      const absl::Duration age = moment.now - job->since;
      return !job->released ? age : (age < turn ? absl::InfiniteDuration() : -age);
    };
    losers.push_back(std::ranges::min(split, {}, claim));
    moment.WakeBy(moment.now + turn);
  }
  for (Job* job : losers) {
    Explain(*job);
    job->withdrawn = true;
  }
  return true;
}

// Brings back the jobs that gave way for nothing, and returns whether there were any.
bool Reinstate(Moment& moment) {
  bool any = false;
  for (Job* job : moment.jobs) {
    if (!job->withdrawn || job->reinstated || !job->gave_way_to->withdrawn) continue;
    job->withdrawn = false;
    any = job->reinstated = true;
  }
  return any;
}

}  // namespace

void Choose(Moment& moment) {
  OfferFloor(moment);
  for (Job* job : moment.jobs) job->withdrawn = job->reinstated = false;
  do {
    for (Device* device : moment.devices) Judge(moment.tuning, *device);
  } while (moment.devices.size() > 1 && (WithdrawSplitJobs(moment) || Reinstate(moment)));

  for (Device* device : moment.devices) device->turns = device->next_turns;
  for (Job* job : moment.jobs) {
    if (!job->available()) {
      job->reason = job->held ? Reason::kOperator : Reason::kCap;
      job->behind = 0;
    } else if (!job->withdrawn) {
      Explain(*job);
    }
  }
}

}  // namespace weir::core
