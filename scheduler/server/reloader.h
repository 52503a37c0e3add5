// Reads the config again, on SIGHUP or `weir reload`. The reading has a thread of its own, since a
// disk or a directory service may be slow and leases must not lapse meanwhile.

#ifndef WEIR_SCHEDULER_SERVER_RELOADER_H_
#define WEIR_SCHEDULER_SERVER_RELOADER_H_

#include <functional>
#include <memory>
#include <vector>

#include "scheduler/server/node.h"

namespace weir {

// It must live until the process ends.
class Reloader {
 public:
  using Load = std::function<absl::StatusOr<Config>()>;

  Reloader(Node& node, Load load);

  // Under the loop's lock. `call`, if there is one, gets the outcome.
  void Reload(std::shared_ptr<Call> call);

 private:
  void Work();
  absl::Status Apply(absl::StatusOr<Config> config);

  Node& node_;
  Load load_;
  bool working_ = false;
  // Those who asked after the current reading began. Null stands for a signal.
  std::vector<std::shared_ptr<Call>> waiting_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_RELOADER_H_
