// All share alike, until a burst must have the device to itself to meet its deadline. Of several
// such bursts the earliest deadline runs first.

#include <algorithm>

#include "policies/policy.h"

namespace weir::policies {

namespace {

// For the messages, and for the others' open batches to end.
constexpr absl::Duration kTakeover = absl::Milliseconds(3);

absl::Time SlackEnds(const Contender& job) {
  if (job.longest_burst == absl::ZeroDuration()) return absl::InfinitePast();
  // Time served while sharing is an estimate. Counting half of it errs on the early side, and
  // keeps a burst urgent once it is.
  const absl::Duration need = job.longest_burst * 5 / 4;
  return job.due - kTakeover - need + std::min(job.burst_served, need) / 2;
}

}  // namespace

Decision Laxity(const Snapshot& snapshot, int /*parameter*/) {
  Decision decision;
  decision.reads_bursts = true;
  std::vector<std::pair<absl::Time, size_t>> urgent;
  for (const Contender& job : snapshot.contenders) {
    if (job.busy && job.due != absl::InfiniteFuture()) {
      if (const absl::Time end = SlackEnds(job); end <= snapshot.now) {
        urgent.emplace_back(job.due, decision.placements.size());
      } else {
        decision.reconsider_at = std::min(decision.reconsider_at, end);
      }
    }
    decision.placements.push_back({.weight = job.terms.weight});
  }
  std::ranges::sort(urgent);
  auto rank = static_cast<double>(urgent.size());
  for (const auto& [due, index] : urgent) decision.placements[index].rank = rank--;
  return decision;
}

}  // namespace weir::policies
