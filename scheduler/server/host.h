// What the daemon offers to the parts that extend it. Every call, in either direction, is made
// under the loop's lock: a thread of their own takes loop().mutex() first.

#ifndef WEIR_SCHEDULER_SERVER_HOST_H_
#define WEIR_SCHEDULER_SERVER_HOST_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "policies/policy.h"
#include "proto/control.pb.h"
#include "proto/tenant.pb.h"
#include "scheduler/core/tuning.h"
#include "scheduler/core/types.h"
#include "scheduler/server/loop.h"
#include "scheduler/server/router.h"

namespace weir {

// Its text is the tenant's own: untrusted, bounded, and not always UTF-8.
struct TenantInfo {
  TenantId id = 0;
  Peer peer;
  std::string name;
  std::string device;
  std::string device_name;
  std::string job_name;
  // Unlike the name, it is never shared by two users.
  std::string job;
  std::string class_name;
  Entitlement entitlement;
};

// Times are MonotonicNow()'s. Keep each call to microseconds: the next decision waits for it. Of
// the host, use only the const methods and RemoveObserver.
class Observer {
 public:
  virtual void Joined(absl::Time /*now*/, const TenantInfo& /*tenant*/) {}
  // Its class or entitlement.
  virtual void Changed(absl::Time /*now*/, const TenantInfo& /*tenant*/) {}
  virtual void Left(absl::Time /*now*/, const TenantInfo& /*tenant*/) {}
  // Each report, heartbeats included, before the decision that it causes.
  virtual void Heard(absl::Time /*now*/, const TenantInfo& /*tenant*/,
                     const proto::Report& /*report*/) {}
  // Each grant, renewals included, once all of that decision have been sent.
  virtual void Sent(absl::Time /*now*/, const TenantInfo& /*tenant*/,
                    const Delivery& /*delivery*/) {}
  // A decision has changed its grant, its reason or whom it waits for.
  virtual void Restated(TenantId /*id*/) {}
  // The core has decided for a device and those that jobs link to it, and `took` this long to. The
  // grants are sent.
  virtual void Decided(absl::Time /*now*/, absl::Duration /*took*/) {}

 protected:
  ~Observer() = default;
};

// What the daemon has turned away since it started.
struct Refusals {
  // By a short fixed name, such as "connections".
  std::map<std::string, uint64_t> by_limit;
  uint64_t failed_reloads = 0;
};

class Host {
 public:
  virtual Loop& loop() = 0;
  virtual Router& router() = 0;

  // The observer at once gets Joined, Heard and Sent for each present tenant.
  virtual void AddObserver(Observer& observer) = 0;
  virtual void RemoveObserver(Observer& observer) = 0;

  virtual bool IsAdmin(const Peer& peer) const = 0;
  // As `viewer` may see it. One that is constructed by default is root.
  virtual proto::NodeStatus Status(const Peer& viewer) = 0;
  // What to call the tenant before `viewer`. Its own name may come from its command line.
  virtual std::string NameFor(const Peer& viewer, const TenantInfo& tenant) const = 0;
  // Null for a tenant that has left.
  virtual const TenantInfo* Find(TenantId id) const = 0;
  // Of a present tenant. Its times are as of the last decision, Tally or Status.
  virtual Standing Inspect(TenantId id) const = 0;
  virtual proto::TenantStatus Describe(const Peer& viewer, TenantId id) const = 0;
  // Why a tenant that stands so is held.
  virtual std::string Explain(const Peer& viewer, const Standing& standing) const = 0;
  virtual void Tally() = 0;
  // While more calls have said true than false, all tenants report the end of each burst at once.
  virtual void WantPromptReports(bool wanted) = 0;
  virtual const Tuning& tuning() const = 0;
  virtual const Refusals& refusals() const = 0;

  // Puts a policy in force on these devices, or on all if none is named, until WithdrawPolicy.
  // There is one at a time. If another or `weir policy NAME` takes its place, `displaced` is
  // called. A reload leaves it in force, and a restart forgets it.
  virtual void ImposePolicy(Policy policy, std::vector<std::string> devices,
                            std::function<void()> displaced) = 0;
  // Status shows a `failure` until the policy is next changed.
  virtual void WithdrawPolicy(const std::string& failure) = 0;
  // Asks that device's policy again, and sends the grants. Not from within a policy.
  virtual void Reconsider(const std::string& device) = 0;

 protected:
  ~Host() = default;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_HOST_H_
