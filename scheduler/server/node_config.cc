#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "proto/codec.h"
#include "scheduler/server/node.h"

namespace weir {
namespace {

// Differs for configs that differ in any policy.
std::string PoliciesOf(const Config& config) {
  return absl::StrCat(config.policy, " ",
                      absl::StrJoin(config.device_policies, " ", absl::PairFormatter("=")));
}

}  // namespace

void Node::Configure(Config config) {
  access_ = Access(std::move(config));
  reload_failure_.clear();
  quotas_.SetLimits(access_.config().limits);
  Tuning tuning = core_.tuning();
  tuning.floor = access_.config().floor;
  tuning.rest = access_.config().rest;
  core_.SetTuning(tuning);

  // Of an operator's choice and an edit to the file's policies, the later one counts.
  if (!overrides_.policy().name.empty() &&
      overrides_.policy().instead_of != PoliciesOf(access_.config())) {
    if (const absl::Status status = overrides_.PutPolicy({}); !status.ok()) Say(status.message());
  }
  for (auto& [id, tenant] : tenants_) {
    // A process may have been moved. One that is ending keeps the cgroups that it had.
    if (auto cgroups = CgroupsOf(tenant.peer.process.pid); !cgroups.empty()) {
      tenant.peer.cgroups = std::move(cgroups);
    }
    Readmit(id);
  }
  ApplyPolicies();
}

void Node::NoteFailedReload(const std::string& why) {
  ++refusals_.failed_reloads;
  reload_failure_ = why;
}

absl::StatusOr<proto::PolicyReply> Node::SwitchPolicy(const Peer& peer,
                                                      const proto::PolicyRequest& request) {
  if (!request.name().empty() || request.reset()) {
    if (!access_.IsAdmin(peer)) return access_.NeedsAdmin("changing the policy");
    PolicyChoice choice;
    if (!request.name().empty()) {
      const absl::StatusOr<Policy> policy = LookUpPolicy(Clip(request.name()));
      if (!policy.ok()) return policy.status();
      choice = {policy->name, PoliciesOf(access_.config())};
    }
    if (absl::Status status = overrides_.PutPolicy(choice); !status.ok()) return status;
    Displace();
    ApplyPolicies();
  }
  proto::PolicyReply reply;
  reply.set_name(core_.policy().name);
  return reply;
}

void Node::ImposePolicy(Policy policy, std::vector<std::string> devices,
                        std::function<void()> displaced) {
  Displace();
  imposed_ = {std::move(policy), std::move(devices), std::move(displaced)};
  ApplyPolicies();
}

void Node::WithdrawPolicy(const std::string& failure) {
  policy_failure_ = failure;
  imposed_.reset();
  ApplyPolicies();
}

void Node::Displace() {
  policy_failure_.clear();
  const std::optional<Imposed> old = std::exchange(imposed_, std::nullopt);
  if (old && old->displaced) old->displaced();
}

void Node::ApplyPolicies() {
  std::optional<Policy> everywhere = FindPolicy(overrides_.policy().name);
  if (imposed_ && imposed_->devices.empty()) everywhere = imposed_->policy;
  std::map<std::string, Policy> by_device;
  if (!everywhere) {
    everywhere = FindPolicy(access_.config().policy);
    for (const auto& [device, name] : access_.config().device_policies) {
      by_device[device] = *FindPolicy(name);
    }
  }
  if (imposed_) {
    for (const std::string& device : imposed_->devices) by_device[device] = imposed_->policy;
  }
  core_.SetPolicy(*std::move(everywhere), std::move(by_device));
  Settle();
}

std::vector<std::string> Node::ClocksWanted() const {
  std::vector<std::string> devices = core_.ClocksWanted();
  // Only a device with a UUID can be NVIDIA's.
  std::erase_if(devices, [](const std::string& id) { return !id.starts_with("GPU-"); });
  return devices;
}

void Node::SetThrottled(const std::string& device, bool throttled) {
  core_.SetThrottled(device, throttled);
  Settle();
}

void Node::Reconsider(const std::string& device) {
  core_.Reconsider(device);
  Settle();
}

}  // namespace weir
