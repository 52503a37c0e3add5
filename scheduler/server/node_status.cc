#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "scheduler/server/node.h"

namespace weir {

std::string Node::NameFor(const Peer& viewer, const TenantInfo& tenant) const {
  // A program that sets its own title may have put its arguments in its name.
  const size_t space = tenant.name.find_first_of(" \t\n");
  if (space == std::string::npos || Owns(viewer, tenant)) return tenant.name;
  return tenant.name.substr(0, space) + " ...";
}

bool Node::Owns(const Peer& viewer, const TenantInfo& tenant) const {
  return viewer.uid == tenant.peer.uid || access_.IsAdmin(viewer);
}

std::string Node::Explain(const Peer& viewer, const Standing& standing) const {
  if (standing.state != Standing::State::kHeld) return "";
  std::string other = "another tenant";
  if (const auto found = tenants_.find(standing.behind); found != tenants_.end()) {
    other =
        absl::StrCat(NameFor(viewer, found->second), " (pid ", found->second.peer.process.pid, ")");
  }
  switch (standing.reason) {
    case Reason::kNone:
      break;
    case Reason::kOperator:
      return "held by an operator";
    case Reason::kBehind:
      return "behind " + other;
    case Reason::kTurn:
      return "waiting for its turn after " + other;
    case Reason::kCap:
      return "over its cap";
    case Reason::kHandover:
      return "waiting for " + other + " to stop";
    case Reason::kFloor:
      return "making room for the floor of " + other;
    case Reason::kRest:
      return "resting, to keep the clock up for " + other;
  }
  return "";
}

proto::TenantStatus Node::Describe(const Peer& viewer, TenantId id) const {
  const Tenant& tenant = tenants_.at(id);
  proto::TenantStatus out;
  out.set_id(tenant.id);
  out.set_pid(tenant.peer.process.pid);
  out.set_uid(tenant.peer.uid);
  out.set_name(NameFor(viewer, tenant));
  out.set_device(tenant.device);
  out.set_device_name(tenant.device_name);

  const Terms& terms = tenant.entitlement.terms;
  out.set_class_(tenant.class_name);
  out.set_priority(terms.priority);
  out.set_weight(terms.weight);
  out.set_cap(terms.cap);
  if (terms.deadline != absl::InfiniteDuration()) {
    out.set_deadline_ms(absl::ToDoubleMilliseconds(terms.deadline));
  }
  out.set_memory_limit_bytes(terms.memory);
  out.set_memory_bytes(tenant.report.memory_bytes());

  const Standing standing = core_.Inspect(tenant.id);
  constexpr const char* kStates[] = {"idle", "running", "held"};
  out.set_state(kStates[static_cast<int>(standing.state)]);
  out.set_reason(Explain(viewer, standing));
  out.set_slice_us(absl::ToInt64Microseconds(standing.grant.slice));
  out.set_frozen(standing.grant.freeze && standing.quiet);
  out.set_device_seconds(absl::ToDoubleSeconds(standing.device_time));
  out.set_held_seconds(absl::ToDoubleSeconds(standing.held_time));

  const proto::Abilities& abilities = tenant.report.abilities();
  out.add_preemption("gate");
  if (abilities.slice()) out.add_preemption("slice");
  if (abilities.freeze()) out.add_preemption("freeze");
  std::vector<std::string> notes = {abilities.note()};
  // These come from its command line or its environment.
  if (Owns(viewer, tenant)) {
    out.set_job(tenant.job_name);
    notes.insert(notes.begin(), tenant.refusal);
  }
  std::erase(notes, "");
  out.set_note(absl::StrJoin(notes, "; "));
  *out.mutable_unknown_calls() = abilities.unknown_calls();
  out.set_launches(tenant.report.launches());
  out.set_commands(tenant.report.commands());
  return out;
}

proto::NodeStatus Node::Status(const Peer& viewer) {
  proto::NodeStatus status;
  status.set_policy(core_.policy().name);
  std::vector<std::string> notes = {policy_failure_, IsAdmin(viewer) ? reload_failure_ : ""};
  std::erase(notes, "");
  status.set_note(absl::StrJoin(notes, "; "));
  Tally();
  std::map<std::string, std::string> device_names;
  for (const auto& [id, tenant] : tenants_) {
    *status.add_tenants() = Describe(viewer, id);
    device_names.emplace(tenant.device, tenant.device_name);
  }
  for (const DeviceStanding& standing : core_.Devices()) {
    proto::DeviceStatus& device = *status.add_devices();
    device.set_id(standing.id);
    device.set_name(device_names[standing.id]);
    device.set_policy(standing.policy);
    device.set_note(standing.failure.empty() ? policy_failure_ : standing.failure);
  }
  return status;
}

const Refusals& Node::refusals() const {
  refusals_.by_limit = quotas_.refusals();
  return refusals_;
}

absl::StatusOr<proto::Timings> Node::Timings(const Peer& peer, const proto::TimingsRequest&) {
  if (!IsAdmin(peer)) return access_.NeedsAdmin("reading the timings");
  proto::Timings timings;
  timings.mutable_decision_ns()->Add(decision_times_.begin(), decision_times_.end());
  decision_times_.clear();
  return timings;
}

}  // namespace weir
