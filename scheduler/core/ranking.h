// One device's policy, the tiers that it puts the jobs in, and how each tier is shared.

#ifndef WEIR_SCHEDULER_CORE_RANKING_H_
#define WEIR_SCHEDULER_CORE_RANKING_H_

#include <string>
#include <vector>
#include "policies/policy.h"
#include "scheduler/core/pass.h"

namespace weir::core {

// Where one job stands on one device. Only Ranking writes it.
struct Rank {
  // Of a job that an operator holds.
  static constexpr int kUnranked = -1;

  Placement placement;
  // Zero is the top tier.
  int tier = kUnranked;
  bool takes_turns = false;
  // Somebody waits for it to go idle, or its time is being measured.
  bool watched = false;
  // The slice that it gets in the top tier.
  absl::Duration top_slice;
};

class Ranking {
 public:
  const Policy& policy() const { return policy_; }
  // Why the default policy has taken the place of the chosen one.
  const std::string& failure() const { return failure_; }

  // The jobs that no operator holds, highest first; and the same cut into tiers.
  Tier all() const { return order_; }
  const std::vector<Tier>& tiers() const { return tiers_; }

  void SetPolicy(Policy policy);
  void Forget(const JobPart& part);
  // Asks the policy, and sets the Rank of each of the device's jobs.
  void Update(Pass& pass, DeviceState& device);

  // Null, or the invariant that is broken.
  const char* Check(const DeviceState& device) const;

 private:
  Decision Ask(const Snapshot& snapshot);
  void Sort(DeviceState& device);
  void CutIntoTiers();

  Policy policy_;
  std::string failure_;
  std::vector<JobPart*> order_;
  std::vector<Tier> tiers_;
  // False if the tiers' numbers may have a gap.
  bool numbered_ = false;
  // Kept between decisions for its capacity.
  std::vector<Contender> contenders_;
};

}  // namespace weir::core

#endif  // WEIR_SCHEDULER_CORE_RANKING_H_
