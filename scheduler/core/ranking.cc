#include <algorithm>
#include <cmath>
#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "scheduler/core/state.h"

namespace weir::core {
namespace {

// Far wider than terms allow, and narrow enough for the ledger's arithmetic.
constexpr double kLeastWeight = 1e-6;
constexpr double kMostWeight = 1e6;

// Empty if the decision can be used.
std::string FaultOf(const Decision& decision, const Snapshot& snapshot) {
  if (!decision.failure.empty()) return decision.failure;
  if (decision.placements.size() != snapshot.contenders.size()) {
    return absl::StrCat("it placed ", decision.placements.size(), " of ",
                        snapshot.contenders.size(), " jobs");
  }
  for (const auto& [rank, weight] : decision.placements) {
    if (std::isnan(rank)) return "it gave a rank that is not a number";
    if (!(weight >= kLeastWeight && weight <= kMostWeight)) {
      return absl::StrCat("it gave the weight ", weight);
    }
  }
  return "";
}

Decision Ask(Device& device, const Snapshot& snapshot) {
  std::string fault;
  try {
    Decision decision = device.policy.decide(snapshot);
    fault = FaultOf(decision, snapshot);
    if (fault.empty()) return decision;
  } catch (const std::exception& error) {
    fault = error.what();
  }
  device.failure = absl::StrCat("policy ", device.policy.name, " was replaced: ", fault);
  device.policy = DefaultPolicy();
  return device.policy.decide(snapshot);
}

bool IsLimited(const Seat* seat) { return std::isfinite(seat->owners_weight); }

// Whether owners must be kept from crowding each other out. The baseline policy meters nothing.
bool IsContested(const Device& device, Tier tier) {
  const auto differs = [&](const Seat* seat) { return seat->owner != tier.front()->owner; };
  return std::ranges::any_of(tier, IsLimited) && std::ranges::any_of(tier, differs) &&
         device.policy.name != "none";
}

// Scales each owner's weights down alike, so that their own jobs keep their proportions. Idle jobs
// take nothing from the rest.
void LimitOwners(Device& device, Tier tier) {
  std::vector<Seat*>& seats = device.by_owner;
  seats.clear();
  std::ranges::copy_if(tier, std::back_inserter(seats), IsLimited);
  std::ranges::stable_sort(seats, {}, &Seat::owner);
  for (auto first = seats.begin(); first != seats.end();) {
    const Tier own =
        std::ranges::equal_range(first, seats.end(), (*first)->owner, {}, &Seat::owner);
    first += std::ssize(own);
    double most = 0;
    double active = 0;
    for (const Seat* seat : own) {
      most = std::max(most, seat->owners_weight);
      if (seat->active > 0) active += seat->placement.weight;
    }
    for (Seat* seat : own) {
      double& weight = seat->placement.weight;
      weight =
          std::max(std::min(active > most ? weight / active * most : weight, most), kLeastWeight);
    }
  }
}

// Equal peers are left to the driver. Unequal or capped ones need slices by weight, or turns. The
// driver shares by process, so between owners a job of many processes counts as many lighter peers.
void ShareTopTier(const Tuning& tuning, Tier tier, bool anyone_beneath, bool contested) {
  double least = HUGE_VAL;
  double most = 0;
  for (const Seat* seat : tier) {
    const int processes = contested && IsLimited(seat) ? std::max(seat->active, 1) : 1;
    least = std::min(least, seat->placement.weight / processes);
    most = std::max(most, seat->placement.weight / processes);
  }
  const double ratio = most / least;
  const bool metered = ratio > 1 || (tier.size() > 1 && std::ranges::any_of(tier, &Seat::capped));
  const absl::Duration unit = std::min(tuning.peer_slice, tuning.longest_peer_slice / ratio);
  const bool slices_serve = unit >= tuning.shortest_peer_slice;

  for (Seat* seat : tier) {
    seat->takes_turns = metered && (!slices_serve || !seat->can_slice || seat->view.greedy);
    seat->watched |= metered;
    if (ratio > 1 && slices_serve) {
      const auto processes = static_cast<double>(seat->tenants.size());
      seat->top_slice =
          std::max(unit * (seat->placement.weight / least / processes), tuning.shortest_peer_slice);
    } else if (anyone_beneath && tier.size() == 1 && seat->tenants.size() == 1) {
      seat->top_slice = tuning.long_slice;
    }
  }
}

void Sort(Device& device) {
  device.ranking.clear();
  for (Seat& seat : device.seats) {
    seat.tier = Seat::kUnranked;
    if (!seat.job->held) device.ranking.push_back(&seat);
  }
  std::ranges::stable_sort(device.ranking, std::greater(),
                           [](const Seat* seat) { return seat->placement.rank; });
  const Seat* last = nullptr;
  for (Seat* seat : device.ranking) {
    seat->tier = last == nullptr ? 0 : last->tier + (last->placement.rank != seat->placement.rank);
    last = seat;
  }
  CutIntoTiers(device);
}

}  // namespace

void Rank(Moment& moment, Device& device) {
  bool in_order = std::exchange(device.sorted, true);
  moment.contenders.clear();
  for (Seat& seat : device.seats) {
    seat.takes_turns = seat.watched = false;
    seat.top_slice = absl::ZeroDuration();
    in_order &= seat.job->held == (seat.tier == Seat::kUnranked);
    if (!seat.job->held) moment.contenders.push_back(seat.view);
  }
  if (moment.contenders.empty()) return Sort(device);

  const Decision decision = Ask(device, {moment.now, device.id, moment.contenders});
  const bool contended = moment.contenders.size() > 1;
  if (contended) moment.WakeBy(decision.reconsider_at);
  auto placement = decision.placements.begin();
  for (Seat& seat : device.seats) {
    if (seat.job->held) continue;
    in_order &= seat.placement.rank == placement->rank;
    seat.placement = *placement++;
  }
  if (!in_order) Sort(device);

  const int lowest = device.ranking.back()->tier;
  for (const Tier tier : device.tiers) {
    const int number = tier.front()->tier;
    const bool someone_waits = number < lowest || (number > 0 && tier.size() > 1);
    for (Seat* seat : tier) {
      seat->takes_turns = number > 0;
      seat->watched = someone_waits || seat->capped() || (contended && decision.reads_bursts);
    }
    const bool contested = IsContested(device, tier);
    if (contested) LimitOwners(device, tier);
    if (number == 0) ShareTopTier(moment.tuning, tier, lowest > 0, contested);
  }
}

}  // namespace weir::core
