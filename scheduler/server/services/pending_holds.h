#ifndef WEIR_SCHEDULER_SERVER_SERVICES_PENDING_HOLDS_H_
#define WEIR_SCHEDULER_SERVER_SERVICES_PENDING_HOLDS_H_

#include <list>
#include <memory>
#include <set>
#include "scheduler/server/node/node.h"

namespace weir {

// The calls of `weir hold` that wait for tenants to confirm that nothing of them runs.
class PendingHolds final : public Observer {
 public:
  explicit PendingHolds(Node& node);
  PendingHolds(const PendingHolds&) = delete;
  ~PendingHolds() { node_.observers.Remove(*this); }

  int CountOf(uid_t user) const;
  // Answers the call once every tenant of the job has confirmed, or after `limit`.
  void Add(const std::shared_ptr<Call>& call, const std::string& job, absl::Duration limit);

 private:
  struct Pending {
    std::shared_ptr<Call> call;
    std::set<TenantId> unconfirmed;
    absl::Time deadline;
  };

  void Left(absl::Time now, const TenantInfo& tenant) override;
  void Decided(absl::Time now, absl::Duration took) override;
  void AnswerAll(absl::Time now);
  // Returns whether it is over.
  bool TryAnswer(absl::Time now, Pending& hold);

  Node& node_;
  Loop::Timer timer_;
  std::list<Pending> holds_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_SERVICES_PENDING_HOLDS_H_
