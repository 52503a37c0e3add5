// Strict tiers by priority, and weights within a tier.

#include "policies/policy.h"

namespace weir::policies {

Decision Priority(const Snapshot& snapshot, int /*parameter*/) {
  Decision decision;
  for (const Contender& job : snapshot.contenders) {
    decision.placements.push_back({static_cast<double>(job.terms.priority), job.terms.weight});
  }
  return decision;
}

}  // namespace weir::policies
