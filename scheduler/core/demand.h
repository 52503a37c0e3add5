// What tenants and jobs want of a device. Events only leave their news here. It takes effect in the
// next decision, once the time under the last one has been accounted for.

#ifndef WEIR_SCHEDULER_CORE_DEMAND_H_
#define WEIR_SCHEDULER_CORE_DEMAND_H_

#include <array>
#include <optional>
#include "policies/policy.h"
#include "scheduler/core/pass.h"

namespace weir::core {

// What one tenant has said.
class Reports {
 public:
  // Returns whether the report calls for a decision, which a heartbeat does not.
  bool Hear(const Tuning& tuning, absl::Time now, const Report& report, const Tenant& tenant);
  // Returns whether a request has opened since the last call.
  bool Update(absl::Time now);

  // As of the last Update.
  bool busy() const { return busy_; }
  // When it was last busy. The far future while it is.
  absl::Time busy_until() const { return busy_until_; }

  bool can_slice() const { return can_slice_; }
  bool can_freeze() const { return can_freeze_; }
  uint64_t quiet() const { return quiet_; }
  // When it counts as idle, unless it speaks again.
  absl::Time silent_at() const { return silent_at_; }
  absl::Time request_due() const { return request_due_; }

 private:
  bool wants_device_ = false;
  bool can_slice_ = false;
  bool can_freeze_ = false;
  uint64_t quiet_ = 0;
  absl::Time silent_at_;
  // The serial of the open request.
  std::optional<uint64_t> request_;
  absl::Time request_due_ = absl::InfiniteFuture();
  bool new_request_ = false;

  bool busy_ = false;
  absl::Time busy_until_ = absl::InfinitePast();
};

// The reports and entitlements of a job's tenants on one device, taken together.
class Demand {
 public:
  explicit Demand(uint64_t job) { view_.job = job; }

  // What the policy sees.
  const Contender& view() const { return view_; }
  bool busy() const { return view_.busy; }
  // How many of the tenants have lately been busy.
  int active() const { return active_; }
  // By an operator.
  bool held() const { return held_; }
  bool can_slice() const { return can_slice_; }
  uint32_t owner() const { return owner_; }
  double owners_weight() const { return owners_weight_; }

  // `kept` is as for MovingAverage.
  void Account(double served, double kept);
  // One of the tenants has changed.
  void Outdate() { current_until_ = absl::InfinitePast(); }
  void Update(Pass& pass, std::span<Tenant* const> tenants);

 private:
  void ReadTenants(const Pass& pass, std::span<Tenant* const> tenants);
  void MergeEntitlements(std::span<Tenant* const> tenants);
  void EndBurst(absl::Time now);

  Contender view_;
  // Until then the tenants need not be read again.
  absl::Time current_until_ = absl::InfinitePast();
  // When the first of the busy tenants will have been silent for too long.
  absl::Time silent_at_ = absl::InfiniteFuture();
  int active_ = 0;
  bool held_ = false;
  bool can_slice_ = false;
  uint32_t owner_ = 0;
  double owners_weight_ = 0;
  MovingAverage time_busy_;
  double served_ = 0;

  absl::Time burst_start_;
  double burst_served_ = 0;
  std::array<double, 7> bursts_{};
  size_t bursts_seen_ = 0;
};

}  // namespace weir::core

#endif  // WEIR_SCHEDULER_CORE_DEMAND_H_
