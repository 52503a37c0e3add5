#include "scheduler/core/rig.h"

#include <utility>

namespace weir {
namespace {

double Slice(const Rig::Tenant& tenant) {
  const double slice = absl::ToDoubleSeconds(tenant.obeyed.slice);
  return slice > 0 ? slice : 0.002;
}

}  // namespace

Rig::Rig(const std::string& policy, const Tuning& tuning) : core(tuning) {
  core.SetPolicy(FindPolicy(policy).value());
}

TenantId Rig::Start(Program program) {
  const TenantId id = ++last_id_;
  if (program.job.empty()) program.job = "only " + std::to_string(id);
  core.Join(now, id, program.device, program.job, program.entitlement);
  tenants[id] = {.program = std::move(program), .burst_at = now};
  return id;
}

void Rig::Kill(TenantId id) {
  core.Leave(now, id);
  tenants.erase(id);
}

void Rig::Entitle(TenantId id, const Entitlement& entitlement) {
  tenants.at(id).program.entitlement = entitlement;
  core.Entitle(id, entitlement);
}

// Those who run divide their device in proportion to their slices.
void Rig::Execute() {
  std::map<std::string_view, double> slices;
  for (auto& [id, tenant] : tenants) {
    tenant.running = false;
    if (tenant.stopped) continue;
    if (!tenant.busy() && now >= tenant.burst_at) tenant.kernels_left = tenant.program.kernels;
    if (tenant.kernel_left <= 0 && tenant.kernels_left > 0 && !tenant.obeyed.hold) {
      --tenant.kernels_left;
      tenant.kernel_left += absl::ToDoubleSeconds(tenant.program.kernel);
    }
    tenant.running = tenant.kernel_left > 0 && !tenant.obeyed.freeze;
    if (tenant.running) slices[tenant.program.device] += Slice(tenant);
  }
  now += kTick;
  for (auto& [id, tenant] : tenants) {
    if (!tenant.running) continue;
    const double time =
        absl::ToDoubleSeconds(kTick) * Slice(tenant) / slices[tenant.program.device];
    tenant.served += time;
    // Time left over goes to the next kernel. The last is done within a hundredth of a tick.
    tenant.kernel_left -= time;
    if (tenant.kernels_left == 0 && tenant.kernel_left < 2.5e-6) tenant.kernel_left = 0;
    if (tenant.busy()) continue;
    tenant.latencies.push_back(now - tenant.burst_at);
    tenant.burst_at = now + tenant.program.gap;
  }
}

void Rig::Speak(TenantId id, Tenant& tenant) {
  Report report = tenant.report;
  report.busy = tenant.busy();
  report.abilities.slice = report.abilities.freeze = tenant.program.nvidia;
  const Grant& grant = tenant.obeyed;
  const bool answers = grant.confirm && (report.busy || !grant.confirm_lazily);
  if (answers && (grant.freeze || tenant.kernel_left <= 0)) report.quiet = grant.serial;
  if (report.busy != tenant.report.busy || report.quiet != tenant.report.quiet ||
      now >= tenant.reported_at + kHeartbeat) {
    core.Hear(now, id, report);
    tenant.report = report;
    tenant.reported_at = now;
  }
}

void Rig::Run(absl::Duration duration, const std::function<void()>& check) {
  for (const absl::Time end = now + duration; now < end;) {
    Execute();
    for (auto& [id, tenant] : tenants) {
      if (tenant.stopped) continue;
      if (tenant.sent.serial != 0) tenant.obeyed = tenant.sent;
      Speak(id, tenant);
    }
    for (const std::string& device : core.ClocksWanted()) core.SetThrottled(device, throttled);
    for (const Delivery& delivery : core.Advance(now)) {
      Tenant& tenant = tenants.at(delivery.tenant);
      tenant.sent = delivery.grant;
      tenant.sent_at = now;
      ++tenant.messages;
    }
    if (check) check();
  }
}

std::map<TenantId, double> Rig::Shares(absl::Duration duration) {
  std::map<TenantId, double> shares;
  for (const auto& [id, tenant] : tenants) shares[id] = tenant.served;
  Run(duration);
  for (auto& [id, share] : shares) {
    share = (tenants.at(id).served - share) / absl::ToDoubleSeconds(duration);
  }
  return shares;
}

}  // namespace weir
