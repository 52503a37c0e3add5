// Tells the core which devices have had their clock lowered for power or heat. It only reads, and
// only while the core would act on the answer. NVML may block, so it is asked on a thread of its
// own, outside the scheduling lock.

#ifndef WEIR_SCHEDULER_DEVICES_CLOCK_WATCH_H_
#define WEIR_SCHEDULER_DEVICES_CLOCK_WATCH_H_

#include <string>
#include <vector>

#include "base/worker.h"
#include "scheduler/server/node/node.h"

namespace weir {

// Lives for as long as the process.
class ClockWatch final : public Observer {
 public:
  explicit ClockWatch(Node& node) ABSL_EXCLUSIVE_LOCKS_REQUIRED(scheduling_mutex);

 private:
  void Decided(absl::Time now, absl::Duration took) override;

  std::vector<std::string> Wanted() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(scheduling_mutex);
  // Returns once nobody has wanted an answer for a while.
  void Watch() ABSL_LOCKS_EXCLUDED(scheduling_mutex);

  Node* const node_ ABSL_PT_GUARDED_BY(scheduling_mutex);
  bool watching_ ABSL_GUARDED_BY(scheduling_mutex) = false;
  Worker worker_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_DEVICES_CLOCK_WATCH_H_
