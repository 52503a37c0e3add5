#ifndef WEIR_SCHEDULER_SERVER_NODE_DISPATCHER_H_
#define WEIR_SCHEDULER_SERVER_NODE_DISPATCHER_H_

#include <deque>
#include <map>
#include <memory>
#include "scheduler/core/core.h"
#include "scheduler/server/loop.h"
#include "scheduler/server/node/observer.h"

namespace weir {

// Runs the core in real time: wakes it when it asks, and sends its grants to the tenants.
class Dispatcher {
 public:
  Dispatcher(Loop& loop, const Observers& observers);

  // Call Decide after any event that is given to it.
  Core& core() { return core_; }
  const Core& core() const { return core_; }
  void Decide();

  // Where a tenant's grants go.
  void Connect(TenantId id, std::shared_ptr<Call> call) { calls_[id] = std::move(call); }
  void Disconnect(TenantId id) { calls_.erase(id); }

  // While more calls have said true than false, all tenants report the end of each burst at once.
  void WantPromptReports(bool wanted);

  // How long the latest decisions since the last call took, in nanoseconds.
  std::deque<uint32_t> TakeDecisionTimes() { return std::exchange(decision_times_, {}); }

 private:
  void Send(TenantId id, Grant grant);

  Loop& loop_;
  const Observers& observers_;
  Loop::Timer timer_;
  Core core_;
  std::map<TenantId, std::shared_ptr<Call>> calls_;
  int prompt_wishes_ = 0;
  std::deque<uint32_t> decision_times_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_NODE_DISPATCHER_H_
