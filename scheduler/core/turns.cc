#include "scheduler/core/turns.h"

#include <algorithm>
#include <tuple>
#include "scheduler/core/state.h"

namespace weir::core {
namespace {

// It has work, and only its own tier stands in its way.
bool Competes(const JobPart& part) {
  const Reason reason = part.job->reason;
  const bool in_line = reason == Reason::kTurn || reason == Reason::kNone ||
                       reason == Reason::kHandover || reason == Reason::kRest;
  return part.rank.takes_turns && in_line && part.demand.busy();
}

// How far `rival` must be behind `holder`, in lag, to take its turn.
double Margin(const Tuning& tuning, const JobPart& holder, const JobPart& rival) {
  return absl::ToDoubleSeconds(tuning.round) / 2 / (holder.weight() + rival.weight());
}

}  // namespace

bool NeedsTurn(const JobPart& part) {
  return part.rank.takes_turns && (part.demand.busy() || !part.job->busy);
}

const JobPart* Turns::HolderFor(const JobPart& part) const {
  return part.tier() == 0 ? top_ : lower_;
}

void Turns::GiveTo(const JobPart& part) { (part.tier() == 0 ? top_ : lower_) = &part; }

void Turns::Forget(const JobPart& part) {
  if (top_ == &part) top_ = nullptr;
  if (lower_ == &part) lower_ = nullptr;
}

// The highest tier takes the turn at once. Within a tier the holder keeps it until it is idle, or a
// margin ahead of a peer. If nobody wants it, it stays where it was, to save that job a message.
const JobPart* Turns::NextHolder(const Tuning& tuning, Tier parts, const JobPart* last,
                                 Wants wants) {
  const auto merit = [](const JobPart* part) {
    return std::tuple(-part->tier(), part->turn.lag_, part->job->released);
  };
  const JobPart* holder = nullptr;
  const JobPart* first = nullptr;
  const JobPart* best = nullptr;
  for (const JobPart* part : parts) {
    if (!part->rank.takes_turns || !part->job->available()) continue;
    if (part == last) holder = part;
    if (first == nullptr) first = part;
    if ((best == nullptr || merit(part) > merit(best)) && wants(part)) best = part;
  }
  if (best == nullptr) return holder != nullptr ? holder : first;
  if (holder == nullptr || !wants(holder) || best->tier() < holder->tier()) return best;
  return best->turn.lag_ - holder->turn.lag_ >= Margin(tuning, *holder, *best) ? best : holder;
}

Turns Turns::Next(const Tuning& tuning, Tier top, Tier beneath, bool top_busy) const {
  Turns next;
  next.top_ = NextHolder(tuning, top, top_, Contends);
  // Beneath a busy tier nobody runs, so a job that has withdrawn has no turn to give away.
  next.lower_ = NextHolder(tuning, beneath, lower_, top_busy ? HasWork : Contends);
  return next;
}

// Lags are kept around a mean of zero among those who compete, so that a newcomer starts level.
// The others gain too, but only enough to take the turn when they return: time that they did not
// want is lent, never owed.
void Turns::Account(const Tuning& tuning, Tier tier, double elapsed) {
  double weights = 0;
  double weighted_lags = 0;
  for (JobPart* part : tier) {
    double& lag = part->turn.lag_;
    lag = part->rank.takes_turns ? lag - part->share * elapsed / part->weight() : 0;
    if (!Competes(*part)) continue;
    weights += part->weight();
    weighted_lags += part->weight() * lag;
  }
  if (weights == 0) return;
  const double shift = -weighted_lags / weights;
  const double round = absl::ToDoubleSeconds(tuning.round);
  const double longest = absl::ToDoubleSeconds(tuning.longest_lag);
  for (JobPart* part : tier) {
    double& lag = part->turn.lag_;
    const double weight = part->weight();
    const double most =
        Competes(*part) ? longest / weight : std::max(lag, round / (weight + weights));
    lag = std::clamp(lag + shift, -longest / weight, most);
  }
}

void Turns::Project(Pass& pass, const DeviceState& device) const {
  for (const JobPart* holder : {top_, lower_}) {
    if (holder == nullptr || holder->share == 0) continue;
    for (const JobPart* rival : device.ranking.tiers()[holder->tier()]) {
      if (rival == holder || !Competes(*rival)) continue;
      const double lead =
          Margin(pass.tuning, *holder, *rival) - (rival->turn.lag_ - holder->turn.lag_);
      if (lead > 0) pass.WakeIn(lead * holder->weight() / holder->share);
    }
  }
}

const char* Turns::Check(const DeviceState& device) const {
  if (top_ != nullptr && top_->tier() != 0) return "a lower tier has the top tier's turn";
  if (lower_ != nullptr && lower_->tier() <= 0) return "the top tier has the lower turn";
  for (const JobPart& part : device.parts) {
    const bool holds = &part == top_ || &part == lower_;
    if (holds && !(part.rank.takes_turns && part.job->available())) return "a turn is wasted";
    if (!std::isfinite(part.turn.lag_)) return "a lag is not a number";
    if (part.job->released && NeedsTurn(part) && !holds && !part.job->floor.is_paid()) {
      return "a job runs out of turn";
    }
  }
  return nullptr;
}

}  // namespace weir::core
