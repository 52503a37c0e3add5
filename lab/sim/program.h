// Draws a workload's arrivals and kernels. The same seed gives the same ones under every policy.

#ifndef WEIR_LAB_SIM_PROGRAM_H_
#define WEIR_LAB_SIM_PROGRAM_H_

#include <cstdint>
#include <random>

#include "lab/sim/scenario.h"

namespace weir::sim {

class Program {
 public:
  Program(const TenantSpec& spec, uint64_t seed);

  // Moves on to the next burst, given when the last one ended.
  void Advance(Nanos ended);

  Nanos arrival() const { return arrival_; }
  int64_t kernels() const;
  // Call it once for each kernel of the burst, in order.
  double KernelTime(int64_t index);

 private:
  const RecordedBurst& Recorded() const;
  Nanos Pause();

  const Workload& workload_;
  std::mt19937_64 arrivals_;
  std::mt19937_64 lengths_;
  size_t burst_ = 0;
  Nanos arrival_;
};

// About how many steps it takes to run the tenant alone.
double EstimateSteps(const TenantSpec& spec, Nanos duration);

}  // namespace weir::sim

#endif  // WEIR_LAB_SIM_PROGRAM_H_
