// The daemon's side of `weir status`, `weir top` and --metrics: a meter for each tenant, fed when
// its standing changes and read once a second. Runs under the scheduling lock.

#ifndef WEIR_SCHEDULER_ACCOUNTS_MONITOR_H_
#define WEIR_SCHEDULER_ACCOUNTS_MONITOR_H_

#include <memory>
#include <unordered_map>

#include "proto/observe/observe.pb.h"
#include "scheduler/accounts/exporter.h"
#include "scheduler/accounts/meter.h"
#include "scheduler/server/node/node.h"

namespace weir::accounts {

// It lives as long as the daemon.
class Monitor final : public Observer {
 public:
  // `exporter` may be null.
  Monitor(Node& node, std::shared_ptr<Exporter> exporter);

  absl::StatusOr<proto::LookReply> Look(const Call& call, const proto::LookRequest& request);

  // Makes all tenants report promptly for the next few seconds, if the caller may ask for that.
  absl::Status KeepExact(const Call& call);
  bool IsPrompt(const Standing& standing) const { return exact_ || standing.grant.prompt; }

  void Joined(absl::Time now, const TenantInfo& tenant) override;
  void Left(absl::Time now, const TenantInfo& tenant) override;
  void Heard(absl::Time now, const TenantInfo& tenant) override;
  void Restated(TenantId id) override;
  void Decided(absl::Time now, absl::Duration took) override;

 private:
  void FeedMeters();
  void SetExact(bool exact);
  void Tick();
  void Publish(absl::Time now);
  Account& AccountOf(absl::Time now, const TenantInfo& tenant);
  proto::Usage UsageOf(absl::Time now, const Peer& viewer, const proto::TenantStatus& tenant) const;

  Node& node_;
  Loop::Timer timer_;
  std::unordered_map<TenantId, Meter> meters_;
  bool exact_ = false;
  absl::Time exact_until_;
  std::shared_ptr<Exporter> exporter_;
  Figures figures_;
};

}  // namespace weir::accounts

#endif  // WEIR_SCHEDULER_ACCOUNTS_MONITOR_H_
