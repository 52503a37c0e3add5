// A multi-level feedback queue: a job's tier follows the length of its recent bursts, and it drops
// as soon as the current one outgrows that tier.

#include <algorithm>

#include "policies/policy.h"

namespace weir::policies {

Decision Mlfq(const Snapshot& snapshot, int /*parameter*/) {
  // The longest burst of each tier but the last.
  static constexpr absl::Duration kAllotments[] = {absl::Milliseconds(5), absl::Milliseconds(25)};
  Decision decision;
  decision.reads_bursts = true;
  for (const Contender& job : snapshot.contenders) {
    const absl::Duration burst = std::max(job.median_burst, job.burst_served);
    // Short bursts with no pause between them would otherwise keep the device for good.
    const absl::Duration* tier =
        job.greedy ? std::end(kAllotments) : std::ranges::upper_bound(kAllotments, burst);
    decision.placements.push_back(
        {static_cast<double>(std::end(kAllotments) - tier), job.terms.weight});
    if (job.busy && tier != std::end(kAllotments)) {
      // A held job comes no closer to its allotment, so do not ask too often.
      const absl::Duration left = std::max(*tier - job.burst_served, absl::Milliseconds(1));
      decision.reconsider_at = std::min(decision.reconsider_at, snapshot.now + left);
    }
  }
  return decision;
}

}  // namespace weir::policies
