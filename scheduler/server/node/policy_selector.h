#ifndef WEIR_SCHEDULER_SERVER_NODE_POLICY_SELECTOR_H_
#define WEIR_SCHEDULER_SERVER_NODE_POLICY_SELECTOR_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>
#include "scheduler/server/node/access.h"
#include "scheduler/server/node/dispatcher.h"
#include "scheduler/server/node/overrides.h"

namespace weir {

// Which policy each device is under. An external policy beats an admin's choice, and that beats the
// config's.
class PolicySelector {
 public:
  PolicySelector(const Access& access, Overrides& overrides, Dispatcher& dispatcher)
      : access_(access), overrides_(overrides), dispatcher_(dispatcher) {}

  // Of an admin's choice and an edit to the config's policies, the later one counts.
  void ConfigChanged();
  // An admin's choice, by a name that FindPolicy knows. An empty one goes back to the config's.
  void Choose(const std::string& name, Overrides::Saved saved);

  // Puts an external policy in force on these devices, or on all if none is named, until Withdraw.
  // There is one at a time. If another or an admin's choice takes its place, `displaced` is called.
  // A reload leaves it in force, and a restart forgets it.
  void Impose(Policy policy, std::vector<std::string> devices, std::function<void()> displaced);
  void Withdraw(const std::string& failure);
  // Why the last one was withdrawn, until the policy is next changed.
  const std::string& failure() const { return failure_; }

 private:
  struct External {
    Policy policy;
    std::vector<std::string> devices;
    std::function<void()> displaced;
  };

  void Displace();
  void Apply();

  const Access& access_;
  Overrides& overrides_;
  Dispatcher& dispatcher_;
  std::optional<External> external_;
  std::string failure_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_NODE_POLICY_SELECTOR_H_
