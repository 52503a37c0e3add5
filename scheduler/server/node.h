// The daemon's picture of this machine: its tenants, their terms, and the core that schedules them.
// It speaks in the protocol's messages and knows nothing of gRPC. Runs under the loop's lock.
//
// node.cc serves tenants and node_control.cc operators. node_config.cc applies the config and the
// policies, and node_status.cc describes it all.

#ifndef WEIR_SCHEDULER_SERVER_NODE_H_
#define WEIR_SCHEDULER_SERVER_NODE_H_

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "scheduler/core/core.h"
#include "scheduler/server/access.h"
#include "scheduler/server/host.h"
#include "scheduler/server/overrides.h"
#include "scheduler/server/quotas.h"

namespace weir {

// How the key of each of a user's jobs starts.
std::string JobPrefix(uid_t user);

class Node final : public Host {
 public:
  Node(Loop& loop, Overrides overrides, Config config,
       std::function<absl::Time()> clock = MonotonicNow);

  // Applies to present tenants too.
  void Configure(Config config);
  // Status shows it to admins until the next Configure.
  void NoteFailedReload(const std::string& why);
  const Access& access() const { return access_; }
  Quotas& quotas() { return quotas_; }
  std::vector<std::string> ClocksWanted() const;
  void SetThrottled(const std::string& device, bool throttled);

  Loop& loop() override { return loop_; }
  Router& router() override { return router_; }
  void AddObserver(Observer& observer) override;
  void RemoveObserver(Observer& observer) override;
  bool IsAdmin(const Peer& peer) const override { return access_.IsAdmin(peer); }
  proto::NodeStatus Status(const Peer& viewer) override;
  std::string NameFor(const Peer& viewer, const TenantInfo& tenant) const override;
  const TenantInfo* Find(TenantId id) const override;
  Standing Inspect(TenantId id) const override { return core_.Inspect(id); }
  proto::TenantStatus Describe(const Peer& viewer, TenantId id) const override;
  std::string Explain(const Peer& viewer, const Standing& standing) const override;
  void Tally() override { core_.Tally(clock_()); }
  void WantPromptReports(bool wanted) override;
  const Tuning& tuning() const override { return core_.tuning(); }
  const Refusals& refusals() const override;
  void ImposePolicy(Policy policy, std::vector<std::string> devices,
                    std::function<void()> displaced) override;
  void WithdrawPolicy(const std::string& failure) override;
  void Reconsider(const std::string& device) override;

 private:
  struct Tenant : TenantInfo {
    std::shared_ptr<Call> call;
    std::optional<Loop::Watch> death;
    // Its newest claim, and the last one that was admitted.
    Claim wanted;
    Claim claim;
    // A rule gave it its class.
    bool given = false;
    // What of its claim was set aside, and why.
    std::string refusal;
    proto::Report report;
  };

  // The job that an operator's call is about.
  struct Selection {
    std::string job;
    std::set<TenantId> tenants;
    std::set<ProcessId> processes;
  };

  struct PendingHold {
    std::set<TenantId> unconfirmed;
    absl::Time deadline;
    std::shared_ptr<Call> call;
  };

  struct Imposed {
    Policy policy;
    std::vector<std::string> devices;
    std::function<void()> displaced;
  };

  // The call of proto/tenant.proto. Hear and Leave ignore a tenant that is gone.
  void ServeTenants();
  TenantId Join(const std::shared_ptr<Call>& call, const proto::Hello& hello);
  void Hear(TenantId id, const proto::TenantMessage& message);
  void Leave(TenantId id);

  // The calls of proto/control.proto.
  void ServeControl();
  absl::StatusOr<proto::CheckReply> Check(const Peer& peer, const proto::CheckRequest& request);
  absl::StatusOr<proto::Timings> Timings(const Peer& peer, const proto::TimingsRequest& request);
  void Hold(const std::shared_ptr<Call>& call, const proto::HoldRequest& request);
  absl::StatusOr<proto::Done> Release(const Peer& peer, const proto::Target& target);
  absl::StatusOr<proto::Done> Set(const Peer& peer, const proto::SetRequest& request);
  absl::StatusOr<proto::PolicyReply> SwitchPolicy(const Peer& peer,
                                                  const proto::PolicyRequest& request);

  template <typename Event, typename... Arguments>
  void Notify(Event event, const Arguments&... arguments) {
    for (Observer* observer : observers_) {
      if (observer != nullptr) (observer->*event)(arguments...);
    }
  }

  // Gives the core the policies that are now in force.
  void ApplyPolicies();
  void Displace();

  // Gives the core the tenant's terms and hold, from its claim and its job's override.
  void Readmit(TenantId id);
  // The kernel has no notice for a change of nice value.
  void PollNiceValues();
  // Lets the core decide, and sends its grants. Every event ends with it.
  void Settle();
  void Send(TenantId id, Grant grant);
  void SettleHolds(absl::Time now);

  absl::StatusOr<Selection> Select(const Peer& peer, const proto::Target& target) const;
  absl::Status MaySet(const Peer& peer, const Selection& selection, const Claim& terms) const;
  absl::Status Order(const Peer& peer, const Selection& selection, const Override& order);

  // Its owner, or an admin.
  bool Owns(const Peer& viewer, const TenantInfo& tenant) const;

  Loop& loop_;
  std::function<absl::Time()> clock_;
  Loop::Timer timer_;
  Loop::Timer nice_timer_;
  Router router_;
  // One that has been removed is null, so that it may remove itself while it is called.
  std::vector<Observer*> observers_;
  mutable Refusals refusals_;
  std::string reload_failure_;
  std::optional<Imposed> imposed_;
  std::string policy_failure_;
  int prompt_wishes_ = 0;
  Access access_{Config()};
  Quotas quotas_;
  Overrides overrides_;
  Core core_;
  std::map<TenantId, Tenant> tenants_;
  TenantId last_id_ = 0;
  std::list<PendingHold> pending_holds_;
  // How long the latest decisions took, in nanoseconds.
  std::deque<uint32_t> decision_times_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_NODE_H_
