#include "scheduler/core/ranking.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <utility>
#include "absl/strings/str_cat.h"
#include "scheduler/core/state.h"

namespace weir::core {
namespace {

bool IsLimited(const JobPart* part) { return std::isfinite(part->demand.owners_weight()); }

// Whether owners must be kept from crowding each other out.
bool IsContested(Tier tier) {
  const uint32_t first = tier.front()->demand.owner();
  return std::ranges::any_of(tier, IsLimited) &&
         std::ranges::any_of(tier,
                             [&](const JobPart* part) { return part->demand.owner() != first; });
}

// Scales each owner's weights down alike, so that their own jobs keep their proportions. Idle jobs
// take nothing from the rest.
void LimitOwners(Tier tier) {
  const auto owner = [](const JobPart* part) { return part->demand.owner(); };
  std::vector<JobPart*> parts;
  std::ranges::copy_if(tier, std::back_inserter(parts), IsLimited);
  std::ranges::stable_sort(parts, {}, owner);
  for (auto first = parts.begin(); first != parts.end();) {
    const Tier own = std::ranges::equal_range(first, parts.end(), owner(*first), {}, owner);
    first += std::ssize(own);
    double most = 0;
    double active = 0;
    for (const JobPart* part : own) {
      most = std::max(most, part->demand.owners_weight());
      if (part->demand.active() > 0) active += part->weight();
    }
    for (JobPart* part : own) {
      const double scaled = active > most ? part->weight() / active * most : part->weight();
      part->rank.placement.weight = std::max(std::min(scaled, most), Placement::kLeastWeight);
    }
  }
}

// Equal peers are left to the driver. Unequal or capped ones need slices by weight, or turns. The
// driver shares by process, so between owners a job of many processes counts as many lighter peers.
void ShareTopTier(const Tuning& tuning, Tier tier, bool anyone_beneath, bool contested) {
  double least = HUGE_VAL;
  double most = 0;
  bool any_capped = false;
  for (const JobPart* part : tier) {
    const int processes = contested && IsLimited(part) ? std::max(part->demand.active(), 1) : 1;
    least = std::min(least, part->weight() / processes);
    most = std::max(most, part->weight() / processes);
    any_capped |= part->cap.limits();
  }
  const double ratio = most / least;
  const bool metered = ratio > 1 || (tier.size() > 1 && any_capped);
  const absl::Duration unit = std::min(tuning.peer_slice, tuning.longest_peer_slice / ratio);
  const bool slices_serve = unit >= tuning.shortest_peer_slice;

  for (JobPart* part : tier) {
    const Demand& demand = part->demand;
    Rank& rank = part->rank;
    rank.takes_turns = metered && (!slices_serve || !demand.can_slice() || demand.view().greedy);
    rank.watched |= metered;
    if (ratio > 1 && slices_serve) {
      const auto processes = static_cast<double>(part->tenants.size());
      rank.top_slice =
          std::max(unit * (part->weight() / least / processes), tuning.shortest_peer_slice);
    } else if (anyone_beneath && tier.size() == 1 && part->tenants.size() == 1) {
      rank.top_slice = tuning.long_slice;
    }
  }
}

}  // namespace

void Ranking::SetPolicy(Policy policy) {
  policy_ = std::move(policy);
  failure_.clear();
}

void Ranking::Forget(const JobPart& part) {
  std::erase(order_, &part);
  numbered_ = false;
  CutIntoTiers();
}

Decision Ranking::Ask(const Snapshot& snapshot) {
  std::string fault;
  try {
    Decision decision = policy_.decide(snapshot);
    fault = decision.failure.empty() ? FaultOf(decision.placements, snapshot.contenders.size())
                                     : decision.failure;
    if (fault.empty()) return decision;
  } catch (const std::exception& error) {
    fault = error.what();
  }
  failure_ = absl::StrCat("policy ", policy_.name, " was replaced: ", fault);
  policy_ = DefaultPolicy();
  return policy_.decide(snapshot);
}

void Ranking::Sort(DeviceState& device) {
  order_.clear();
  for (JobPart& part : device.parts) {
    part.rank.tier = Rank::kUnranked;
    if (!part.job->held) order_.push_back(&part);
  }
  const auto height = [](const JobPart* part) { return part->rank.placement.rank; };
  std::ranges::stable_sort(order_, std::greater(), height);
  const JobPart* last = nullptr;
  for (JobPart* part : order_) {
    part->rank.tier = last == nullptr ? 0 : last->tier() + (height(last) != height(part));
    last = part;
  }
  CutIntoTiers();
}

void Ranking::CutIntoTiers() {
  tiers_.clear();
  for (auto first = order_.begin(); first != order_.end();) {
    const auto last = std::find_if(
        first, order_.end(), [&](const JobPart* part) { return part->tier() != (*first)->tier(); });
    tiers_.emplace_back(first, last);
    first = last;
  }
}

void Ranking::Update(Pass& pass, DeviceState& device) {
  bool in_order = std::exchange(numbered_, true);
  contenders_.clear();
  for (JobPart& part : device.parts) {
    part.rank.takes_turns = part.rank.watched = false;
    part.rank.top_slice = absl::ZeroDuration();
    in_order &= part.job->held == (part.tier() == Rank::kUnranked);
    if (!part.job->held) contenders_.push_back(part.demand.view());
  }
  if (contenders_.empty()) return Sort(device);

  const Decision decision = Ask({pass.now, device.id, contenders_});
  const bool contended = contenders_.size() > 1;
  if (contended) pass.WakeBy(decision.reconsider_at);
  auto placement = decision.placements.begin();
  for (JobPart& part : device.parts) {
    if (part.job->held) continue;
    in_order &= part.rank.placement.rank == placement->rank;
    part.rank.placement = *placement++;
  }
  if (!in_order) Sort(device);

  const int lowest = order_.back()->tier();
  for (const Tier tier : tiers_) {
    const int number = tier.front()->tier();
    const bool someone_waits = number < lowest || (number > 0 && tier.size() > 1);
    for (JobPart* part : tier) {
      part->rank.takes_turns = number > 0;
      part->rank.watched =
          someone_waits || part->cap.limits() || (contended && decision.reads_bursts);
    }
    const bool contested = !decision.ignores_owners && IsContested(tier);
    if (contested) LimitOwners(tier);
    if (number == 0) ShareTopTier(pass.tuning, tier, lowest > 0, contested);
  }
}

const char* Ranking::Check(const DeviceState& device) const {
  for (const JobPart& part : device.parts) {
    if (part.job->held != (part.tier() == Rank::kUnranked)) return "a job is wrongly ranked";
  }
  for (int number = 0; number < std::ssize(tiers_); ++number) {
    const JobPart& first = *tiers_[number].front();
    if (first.tier() != number) return "the tiers' numbers have a gap";
    if (number > 0 && first.rank.placement.rank >= tiers_[number - 1].back()->rank.placement.rank) {
      return "the tiers are out of order";
    }
  }
  return nullptr;
}

}  // namespace weir::core
