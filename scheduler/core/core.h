// The scheduler's state machine: events and the time in, grants and the next wake-up out. It has no
// clock, I/O or thread.

#ifndef WEIR_SCHEDULER_CORE_CORE_H_
#define WEIR_SCHEDULER_CORE_CORE_H_

#include <map>
#include <string>
#include <vector>

#include "scheduler/core/types.h"

namespace weir {

struct Tuning {
  absl::Duration long_slice = absl::Milliseconds(200);
  absl::Duration short_slice = absl::Microseconds(100);
  absl::Duration short_batch = absl::Microseconds(200);
  absl::Duration turn = absl::Milliseconds(100);
  absl::Duration handover_timeout = absl::Milliseconds(100);
  absl::Duration lease = absl::Seconds(1);
  absl::Duration renewal = absl::Milliseconds(300);
  absl::Duration silence = absl::Milliseconds(750);
};

class Core {
 public:
  void Join(TenantId id, const std::string& device, const std::string& job, const Terms& terms);
  void Leave(TenantId id) { tenants_.erase(id); }
  void OnReport(absl::Time now, TenantId id, const Report& report);
  void SetTerms(TenantId id, const Terms& terms) { tenants_.at(id).terms = terms; }
  void SetHeld(TenantId id, bool held) { tenants_.at(id).operator_hold = held; }

  // Call it after events, and at next_wake().
  std::vector<Delivery> Advance(absl::Time now);
  absl::Time next_wake() const { return next_wake_; }
  const Standing& Inspect(TenantId id) const { return tenants_.at(id).standing; }

 private:
  struct Tenant {
    TenantId id = 0;
    std::string device;
    std::string job;
    Terms terms;
    Report report;
    bool operator_hold = false;
    bool busy = false;
    absl::Time heard_at;
    absl::Time sent_at;
    absl::Time turn_at;
    absl::Time draining_until;
    Grant wanted;
    Standing standing;
  };

  void Decide(absl::Time now, std::string& turn, const std::vector<Tenant*>& tenants);

  Tuning tuning_;
  std::map<TenantId, Tenant> tenants_;
  // The job that holds the turn, by device.
  std::map<std::string, std::string> turns_;
  absl::Time next_wake_ = absl::InfiniteFuture();
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_CORE_CORE_H_
