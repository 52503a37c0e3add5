// Tiers by nice value, on a scale where -20 is realtime, 0 is normal and 19 is nearly background.

#include <algorithm>

#include "policies/policy.h"

namespace weir::policies {

Decision Nice(const Snapshot& snapshot, int /*parameter*/) {
  constexpr int kLeastNice = -20;
  Decision decision;
  for (const Contender& job : snapshot.contenders) {
    const int priority = std::min(job.nice * kRealtimePriority / kLeastNice, job.highest_priority);
    decision.placements.push_back({static_cast<double>(priority), job.terms.weight});
  }
  return decision;
}

}  // namespace weir::policies
