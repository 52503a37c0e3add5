// Device time: who has it now, and who has had it. The daemon cannot measure it, so each moment is
// divided among the tenants that may be running, in proportion to their slices.

#include <algorithm>
#include "scheduler/core/state.h"

namespace weir::core {

void Account(const Tuning& tuning, absl::Time now, DeviceState& device) {
  // While anyone is busy decisions come more often than this, unless the daemon was stopped. Its
  // grants then lapsed, and nobody is charged for that time.
  const double elapsed = absl::ToDoubleSeconds(std::min(now - device.accounted_at, tuning.lease));
  device.accounted_at = now;
  if (elapsed <= 0) return;

  const double kept = MovingAverage::Kept(elapsed, tuning.demand_window);
  for (JobPart& part : device.parts) {
    for (Tenant* tenant : part.tenants) {
      tenant->usage.served += tenant->usage.share * elapsed;
      if (tenant->grant.hold && tenant->reports.busy()) tenant->usage.held += elapsed;
    }
    part.demand.Account(part.share * elapsed, kept);
    part.cap.Account(elapsed, part.share * elapsed);
  }
  for (const Tier tier : device.ranking.tiers()) Turns::Account(tuning, tier, elapsed);
  Floors::Account(tuning, now, device, elapsed);
  device.rests.Account(tuning, elapsed);
}

void EstimateShares(const Tuning& tuning, DeviceState& device) {
  const auto slice_of = [&](const Tenant* tenant) {
    const bool runs = tenant->draining() || (!tenant->grant.hold && tenant->reports.busy());
    if (!runs) return 0.0;
    const absl::Duration slice = tenant->grant.slice;
    return absl::ToDoubleSeconds(slice > absl::ZeroDuration() ? slice : tuning.driver_slice);
  };
  double slices = 0;
  for (const JobPart& part : device.parts) {
    for (const Tenant* tenant : part.tenants) slices += slice_of(tenant);
  }
  for (JobPart& part : device.parts) {
    part.share = 0;
    for (Tenant* tenant : part.tenants) {
      tenant->usage.share = slices > 0 ? slice_of(tenant) / slices : 0;
      part.share += tenant->usage.share;
    }
  }
}

}  // namespace weir::core
