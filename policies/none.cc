// Everyone equal, which the core leaves to the driver.

#include "policies/policy.h"

namespace weir::policies {

Decision None(const Snapshot& snapshot, int /*parameter*/) {
  Decision decision;
  decision.placements.resize(snapshot.contenders.size());
  decision.ignores_owners = true;
  return decision;
}

}  // namespace weir::policies
