// Tells the core which devices have had their clock lowered for power or heat. It only reads, and
// only while the core would act on the answer. NVML may block, so it is asked on a thread of its
// own, outside the loop's lock.

#ifndef WEIR_SCHEDULER_DEVICES_CLOCK_WATCH_H_
#define WEIR_SCHEDULER_DEVICES_CLOCK_WATCH_H_

#include <condition_variable>
#include <mutex>

#include "scheduler/server/node.h"

namespace weir {

// Lives for as long as the process.
class ClockWatch final : public Observer {
 public:
  explicit ClockWatch(Node& node);

  void Decided(absl::Time now, absl::Duration took) override;

 private:
  void Run();
  // Returns once nobody has wanted an answer for a while.
  void Watch(std::unique_lock<std::mutex>& lock);

  Node& node_;
  bool started_ = false;
  bool waiting_ = false;
  std::condition_variable wanted_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_DEVICES_CLOCK_WATCH_H_
