// Reads the config again, on SIGHUP or `weir reload`. The reading has a thread of its own, since a
// disk or a directory service may be slow and leases must not lapse meanwhile.

#ifndef WEIR_SCHEDULER_SERVER_SERVICES_RELOADER_H_
#define WEIR_SCHEDULER_SERVER_SERVICES_RELOADER_H_

#include <functional>
#include <memory>
#include <vector>

#include "base/worker.h"
#include "scheduler/server/node/node.h"

namespace weir {

// It must live until the process ends.
class Reloader {
 public:
  using Load = std::function<absl::StatusOr<Config>()>;

  Reloader(Router& router, Node& node, Load load);

  // `call`, if there is one, gets the outcome.
  void Reload(std::shared_ptr<Call> call) ABSL_EXCLUSIVE_LOCKS_REQUIRED(scheduling_mutex);

 private:
  void Work() ABSL_LOCKS_EXCLUDED(scheduling_mutex);

  Node* const node_ ABSL_PT_GUARDED_BY(scheduling_mutex);
  const Load load_;
  // Those who asked after the current reading began. Null stands for a signal.
  std::vector<std::shared_ptr<Call>> waiting_ ABSL_GUARDED_BY(scheduling_mutex);
  Worker worker_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_SERVICES_RELOADER_H_
