// Runs a scenario: model tenants on model devices, scheduled by the daemon's own core.

#ifndef WEIR_LAB_SIM_SIMULATION_H_
#define WEIR_LAB_SIM_SIMULATION_H_

#include <functional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "lab/sim/outcome.h"
#include "lab/sim/scenario.h"
#include "policies/policy.h"

namespace weir::sim {

// Makes the policy for one run. One that answers later has the run's events to wait on, and
// `reconsider` to call with the device's id.
using PolicyMaker =
    std::function<Policy(EventQueue& events, std::function<void(const std::string&)> reconsider)>;

// Both fail only if `steps` are not enough.
absl::StatusOr<Outcome> Simulate(const Scenario& scenario, const PolicyMaker& make_policy,
                                 std::span<const Window> windows = {}, int64_t steps = kMostSteps);
// Each tenant with the device to itself, and without weir.
absl::StatusOr<std::vector<TenantOutcome>> SimulateAlone(const Scenario& scenario,
                                                         int64_t steps = kMostSteps);

}  // namespace weir::sim

#endif  // WEIR_LAB_SIM_SIMULATION_H_
