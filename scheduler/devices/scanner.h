// Fills the inventory with the GPUs that NVIDIA's driver lists: when the daemon starts, when it
// reloads, and when a tenant names one that is not there, as after the driver has been loaded.
//
// A short-lived program asks the driver. NVML can hang for good on a broken card, and takes much
// memory that it never gives back.

#ifndef WEIR_SCHEDULER_DEVICES_SCANNER_H_
#define WEIR_SCHEDULER_DEVICES_SCANNER_H_

#include "base/worker.h"
#include "scheduler/server/node/node.h"

namespace weir {

// It must live until the process ends.
class Scanner final : public Observer {
 public:
  explicit Scanner(Node& node) ABSL_EXCLUSIVE_LOCKS_REQUIRED(scheduling_mutex);

  // Any thread may call it, and it never waits.
  void Scan();

 private:
  void Joined(absl::Time now, const TenantInfo& tenant) override;

  Node* const node_ ABSL_PT_GUARDED_BY(scheduling_mutex);
  absl::Time next_for_a_tenant_ ABSL_GUARDED_BY(scheduling_mutex) = absl::InfinitePast();
  Worker worker_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_DEVICES_SCANNER_H_
