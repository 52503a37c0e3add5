// The daemon's picture of this machine: its tenants, their terms, and the core that schedules them.
// It speaks in the protocol's messages and knows nothing of gRPC. Runs under the loop's lock.
//
// node.cc serves tenants, node_control.cc operators, and node_status.cc describes it all.

#ifndef WEIR_SCHEDULER_SERVER_NODE_H_
#define WEIR_SCHEDULER_SERVER_NODE_H_

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "proto/control.pb.h"
#include "proto/tenant.pb.h"
#include "scheduler/core/core.h"
#include "scheduler/server/access.h"
#include "scheduler/server/loop.h"
#include "scheduler/server/overrides.h"

namespace weir {

// The way to one tenant. Neither call blocks, or calls back.
class GrantSink {
 public:
  // A grant that cannot go out yet is replaced by the next one.
  virtual void Send(const proto::Grant& grant) = 0;
  // The tenant's process has died, and the node has forgotten it.
  virtual void Close() = 0;

 protected:
  ~GrantSink() = default;
};

// The built-in policy of this name, or an error that lists them.
absl::StatusOr<Policy> LookUpPolicy(const std::string& name);

class Node {
 public:
  // To be called exactly once, at once or later.
  template <typename Message>
  using Reply = std::function<void(const absl::StatusOr<Message>&)>;

  Node(Loop& loop, Overrides overrides, const Tuning& tuning, Policy policy);

  // `sink` must live until Leave.
  TenantId Join(const Peer& peer, const proto::Hello& hello, GrantSink& sink);
  // Both ignore a tenant that is gone.
  void Hear(TenantId id, const proto::TenantMessage& message);
  void Leave(TenantId id);

  // The calls of proto/control.proto.
  absl::StatusOr<proto::CheckReply> Check(const Peer& peer, const proto::CheckRequest& request);
  absl::StatusOr<proto::NodeStatus> Status(const Peer& peer, const proto::StatusRequest& request);
  void Hold(const Peer& peer, const proto::HoldRequest& request, const Reply<proto::Done>& reply);
  absl::StatusOr<proto::Done> Release(const Peer& peer, const proto::Target& target);
  absl::StatusOr<proto::Done> Set(const Peer& peer, const proto::SetRequest& request);
  absl::StatusOr<proto::PolicyReply> SwitchPolicy(const Peer& peer,
                                                  const proto::PolicyRequest& request);

 private:
  struct Tenant {
    Peer peer;
    GrantSink* sink = nullptr;
    std::optional<Loop::Watch> death;

    std::string name;
    std::string device;
    std::string device_name;
    std::string job_name;
    // Unlike the name, it is never shared by two users.
    std::string job;
    Claim claim;
    proto::Report report;

    std::string class_name;
    Entitlement entitlement;
    // Why its claim was refused.
    std::string refusal;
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
    Reply<proto::Done> reply;
  };

  // Takes the claim if the tenant may make it, and otherwise notes why not.
  void Reclaim(Tenant& tenant, Claim claim) const;
  // Gives the core the tenant's terms and hold, from its claim and its job's override.
  void Readmit(TenantId id);
  // The kernel has no notice for a change of nice value.
  void PollNiceValues();
  // Lets the core decide, and sends its grants. Every event ends with it.
  void Settle();
  void SettleHolds(absl::Time now);

  absl::StatusOr<Selection> Select(const Peer& peer, const proto::Target& target) const;
  absl::Status Order(const Selection& selection, const Override& order);

  proto::TenantStatus Describe(TenantId id, const Tenant& tenant) const;
  std::string Explain(const Standing& standing) const;

  Loop& loop_;
  Loop::Timer timer_;
  Loop::Timer nice_timer_;
  Access access_;
  Overrides overrides_;
  Core core_;
  std::map<TenantId, Tenant> tenants_;
  TenantId last_id_ = 0;
  std::list<PendingHold> pending_holds_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_NODE_H_
