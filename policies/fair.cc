// One tier, so that device time follows weights alone.

#include "policies/policy.h"

namespace weir::policies {

Decision Fair(const Snapshot& snapshot, int /*parameter*/) {
  Decision decision;
  for (const Contender& job : snapshot.contenders) {
    decision.placements.push_back({.weight = job.terms.weight});
  }
  return decision;
}

}  // namespace weir::policies
