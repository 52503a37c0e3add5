// Earliest deadline first, `width` at a time. Jobs with no deadline follow, by priority.

#include <algorithm>

#include "policies/policy.h"

namespace weir::policies {

Decision Edf(const Snapshot& snapshot, int width) {
  Decision decision;
  decision.reads_bursts = true;
  std::vector<std::pair<absl::Time, size_t>> queue;
  for (const Contender& job : snapshot.contenders) {
    // An idle job stands where a burst that began now would.
    const absl::Time due = job.busy ? job.due : snapshot.now + job.terms.deadline;
    if (due != absl::InfiniteFuture()) queue.emplace_back(due, decision.placements.size());
    decision.placements.push_back({static_cast<double>(job.terms.priority), job.terms.weight});
  }
  std::ranges::sort(queue);

  double rank = kHighestPriority + 1.0 + static_cast<double>(queue.size());
  for (const auto& [due, index] : queue) {
    decision.placements[index].rank = width > 0 ? rank : --rank;
    if (snapshot.contenders[index].busy) --width;
  }
  return decision;
}

}  // namespace weir::policies
