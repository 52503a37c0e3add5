// A job that holds the card at its power or heat limit lowers the clock for the tier above it too,
// and the clock recovers more slowly than a request runs. Short rests keep it higher.
//
// A rest is a stop without a freeze, which would disturb the top tier: the job's kernels run to
// their ends, and the rest grows with them.

#include <algorithm>

#include "scheduler/core/state.h"

namespace weir::core {
namespace {

// Of a job of several tenants, one could spin in a collective while another rests.
bool MayRest(const Moment& moment, const Device& device) {
  const Seat* holder = device.turns.lower;
  if (holder == nullptr || holder->tier <= 0 || moment.tuning.rest == 0) return false;
  const Job& job = *holder->job;
  return job.seats.size() == 1 && holder->tenants.size() == 1 && holder->active > 0 &&
         job.available() && job.lump <= 0 && moment.now >= device.rests.not_before &&
         std::ranges::any_of(device.tiers.front(), [](const Seat* top) { return top->active > 0; });
}

double Lump(const Tuning& tuning) { return tuning.rest * absl::ToDoubleSeconds(tuning.stint); }

// Its kernel is endless, or is waiting for a later one.
double Hopeless(const Tuning& tuning) {
  return tuning.rest * absl::ToDoubleSeconds(tuning.stint + tuning.handover_timeout);
}

// The messages on both sides of a rest make up for this much of it.
double Negligible(const Tuning& tuning) {
  return std::min(absl::ToDoubleSeconds(tuning.run_up), Lump(tuning) / 2);
}

}  // namespace

void AccountRest(const Tuning& tuning, Device& device, double elapsed) {
  Device::Rests& rests = device.rests;
  if (rests.seat == nullptr) return;
  if (rests.seat->share > 0) {
    rests.owed += tuning.rest * rests.seat->share * elapsed;
  } else if (rests.under_way || !rests.seat->view.busy) {
    rests.owed = std::max(rests.owed - elapsed, 0.0);
  }
}

void PlanRest(const Moment& moment, Device& device) {
  const Tuning& tuning = moment.tuning;
  Device::Rests& rests = device.rests;
  if (rests.under_way && rests.owed >= Hopeless(tuning)) {
    rests.not_before = moment.now + tuning.rest_retry;
  }
  rests.possible = MayRest(moment, device);
  device.throttled = device.throttled && rests.possible;
  const Seat* seat = device.throttled ? device.turns.lower : nullptr;
  if (std::exchange(rests.seat, seat) != seat) rests.owed = 0;
  if (rests.under_way && rests.owed <= Negligible(tuning)) rests.owed = 0;
  rests.under_way = rests.owed > 0 && (rests.under_way || rests.owed >= Lump(tuning));
}

void ProjectRest(Moment& moment, const Device& device) {
  const Tuning& tuning = moment.tuning;
  const Device::Rests& rests = device.rests;
  if (rests.seat == nullptr) return;
  if (rests.seat->share > 0) {
    const double limit = rests.under_way ? Hopeless(tuning) : Lump(tuning);
    moment.WakeIn((limit - rests.owed) / (tuning.rest * rests.seat->share));
  } else if (rests.under_way) {
    moment.WakeIn(rests.owed - Negligible(tuning));
  }
}

}  // namespace weir::core
