#include "scheduler/accounts/monitor.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace weir::accounts {
namespace {

constexpr absl::Duration kTick = absl::Seconds(1);
constexpr absl::Duration kExactLease = absl::Seconds(3);

// Anyone who can reach the port reads the metrics.
Peer Stranger() {
  Peer peer;
  peer.uid = static_cast<uid_t>(-1);
  return peer;
}

double PercentileMs(std::vector<double>& seconds, double fraction) {
  const auto count = static_cast<double>(seconds.size());
  const auto rank = seconds.begin() + static_cast<int>(std::ceil(count * fraction)) - 1;
  std::ranges::nth_element(seconds, rank);
  return *rank * 1e3;
}

}  // namespace

std::string ExplainHold(const Host& host, const Peer& viewer, Reason reason, TenantId behind) {
  Standing standing;
  standing.state = Standing::State::kHeld;
  standing.reason = reason;
  standing.behind = behind;
  return host.Explain(viewer, standing);
}

Monitor::Monitor(Host& host, std::shared_ptr<Exporter> exporter)
    : host_(host), timer_(host.loop(), [this] { Tick(); }), exporter_(std::move(exporter)) {
  host_.AddObserver(*this);
  Tick();
}

void Monitor::Joined(absl::Time now, const TenantInfo& tenant) {
  meters_.emplace(tenant.id, now);
  timer_.WakeBy(now + kTick);
}

void Monitor::Left(absl::Time now, const TenantInfo& tenant) {
  Meter& meter = meters_.at(tenant.id);
  meter.Stand(host_.Inspect(tenant.id), false);
  if (exporter_) AccountOf(now, tenant).totals += meter.Close(now);
  meters_.erase(tenant.id);
}

void Monitor::Heard(absl::Time now, const TenantInfo& tenant, const proto::Report& report) {
  Meter::Heartbeat heartbeat{.busy = report.busy(), .launches = report.launches()};
  if (report.has_request()) heartbeat.request = report.request().serial();
  meters_.at(tenant.id).Hear(now, heartbeat, tenant.entitlement.terms.deadline);
}

void Monitor::Decided(absl::Time, absl::Duration took) {
  ++figures_.decisions;
  figures_.decision_seconds += absl::ToDoubleSeconds(took);
}

void Monitor::Restated(TenantId id) {
  const Standing standing = host_.Inspect(id);
  meters_.at(id).Stand(standing, IsPrompt(standing));
}

void Monitor::FeedMeters() {
  for (const auto& [id, meter] : meters_) Restated(id);
}

absl::Status Monitor::KeepExact(const Call& call) {
  if (!call.admin) {
    return absl::PermissionDeniedError(
        "--exact affects every tenant, so it needs root, the daemon's user or the group weir");
  }
  exact_until_ = MonotonicNow() + kExactLease;
  timer_.WakeBy(exact_until_);
  SetExact(true);
  return absl::OkStatus();
}

void Monitor::SetExact(bool exact) {
  if (std::exchange(exact_, exact) == exact) return;
  host_.WantPromptReports(exact);
  host_.Tally();
  FeedMeters();
}

void Monitor::Tick() {
  host_.Tally();
  FeedMeters();
  const absl::Time now = MonotonicNow();
  if (now >= exact_until_) SetExact(false);
  for (auto& [id, meter] : meters_) {
    const Totals second = meter.Close(now);
    if (exporter_) AccountOf(now, *host_.Find(id)).totals += second;
  }
  if (exporter_) Publish(now);
  if (exporter_ || exact_ || !meters_.empty()) timer_.WakeBy(now + kTick);
}

Account& Monitor::AccountOf(absl::Time now, const TenantInfo& tenant) {
  return figures_.accounts.Of(
      now, {tenant.device, tenant.class_name, host_.NameFor(Stranger(), tenant)});
}

void Monitor::Publish(absl::Time now) {
  Accounts& accounts = figures_.accounts;
  accounts.BeginCensus(now);
  const proto::NodeStatus node = host_.Status(Peer());
  for (const proto::TenantStatus& tenant : node.tenants()) {
    Account::Census& census = AccountOf(now, *host_.Find(tenant.id())).census;
    ++census.tenants[static_cast<size_t>(host_.Inspect(tenant.id()).state)];
    census.noted += !tenant.note().empty();
    census.memory_bytes += static_cast<double>(tenant.memory_bytes());
  }
  for (const proto::DeviceStatus& status : node.devices()) {
    DeviceAccount& device = accounts.OfDevice(now, status.id()).second;
    if (device.name.empty()) device.name = LabelValue(status.name());
    device.policy = LabelValue(status.policy());
    device.policy_failed |= !status.note().empty();
  }
  figures_.refusals = host_.refusals().by_limit;
  figures_.failed_reloads = host_.refusals().failed_reloads;
  figures_.taken_at = now;
  exporter_->Publish(figures_);
}

proto::Usage Monitor::UsageOf(absl::Time now, const Peer& viewer,
                              const proto::TenantStatus& tenant) const {
  const Meter& meter = meters_.at(tenant.id());
  const Totals window = meter.Window(now);
  const double elapsed = std::max(window.elapsed, 1e-6);
  proto::Usage usage;
  usage.set_share(std::min(window.device / elapsed, 1.0));
  const double held = std::reduce(window.held.begin(), window.held.end());
  usage.set_held_share(std::min(held / elapsed, 1.0));
  for (const double share : meter.History()) usage.add_share_history(share);
  usage.set_coarse(window.coarse > 0);
  usage.set_launches_per_second(window.launches / elapsed);

  const auto reason =
      static_cast<Reason>(std::ranges::max_element(window.held) - window.held.begin());
  usage.set_recent_reason(ExplainHold(host_, viewer, reason, meter.Behind(reason)));
  if (std::vector<double> bursts = meter.Bursts(now); !bursts.empty()) {
    usage.set_bursts(bursts.size());
    usage.set_burst_p50_ms(PercentileMs(bursts, 0.5));
    usage.set_burst_p99_ms(PercentileMs(bursts, 0.99));
  }
  usage.set_level(tenant.frozen() ? "freeze" : (tenant.slice_us() > 0 ? "slice" : "gate"));
  return usage;
}

absl::StatusOr<proto::LookReply> Monitor::Look(const Call& call,
                                               const proto::LookRequest& request) {
  if (request.exact()) {
    if (absl::Status status = KeepExact(call); !status.ok()) return status;
  }
  const absl::Time now = MonotonicNow();
  const proto::NodeStatus node = host_.Status(call.peer);
  FeedMeters();
  proto::LookReply reply;
  node.SerializeToString(reply.mutable_status());
  for (const proto::TenantStatus& tenant : node.tenants()) {
    *reply.add_usage() = UsageOf(now, call.peer, tenant);
  }
  return reply;
}

}  // namespace weir::accounts
