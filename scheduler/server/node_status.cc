#include "absl/strings/str_cat.h"
#include "scheduler/server/node.h"

namespace weir {

std::string Node::Explain(const Standing& standing) const {
  if (standing.state != Standing::State::kHeld) return "";
  std::string other = "another tenant";
  if (const auto found = tenants_.find(standing.behind); found != tenants_.end()) {
    other = absl::StrCat(found->second.name, " (pid ", found->second.peer.process.pid, ")");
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
  }
  return "";
}

proto::TenantStatus Node::Describe(TenantId id, const Tenant& tenant) const {
  proto::TenantStatus out;
  out.set_pid(tenant.peer.process.pid);
  out.set_uid(tenant.peer.uid);
  out.set_name(tenant.name);
  out.set_job(tenant.job_name);
  out.set_device(tenant.device);
  out.set_device_name(tenant.device_name);

  const Terms& terms = tenant.admission.terms;
  out.set_class_(tenant.admission.class_name);
  out.set_priority(terms.priority);
  out.set_weight(terms.weight);
  out.set_cap(terms.cap);
  if (terms.deadline != absl::InfiniteDuration()) {
    out.set_deadline_ms(absl::ToDoubleMilliseconds(terms.deadline));
  }
  out.set_memory_limit(terms.memory);

  const Standing standing = core_.Inspect(id);
  constexpr const char* kStates[] = {"idle", "running", "held"};
  out.set_state(kStates[static_cast<int>(standing.state)]);
  out.set_reason(Explain(standing));
  out.set_slice_us(absl::ToInt64Microseconds(standing.grant.slice));
  out.set_frozen(standing.grant.freeze && standing.quiet);

  const proto::Abilities& abilities = tenant.report.abilities();
  out.add_preemption("gate");
  if (abilities.slice()) out.add_preemption("slice");
  if (abilities.freeze()) out.add_preemption("freeze");
  const bool both = !tenant.refusal.empty() && !abilities.note().empty();
  out.set_note(absl::StrCat(tenant.refusal, both ? "; " : "", abilities.note()));
  *out.mutable_unknown_calls() = abilities.unknown_calls();
  out.set_launches(tenant.report.launches());
  out.set_commands(tenant.report.commands());
  return out;
}

absl::StatusOr<proto::NodeStatus> Node::Status(const Peer&, const proto::StatusRequest&) {
  proto::NodeStatus status;
  status.set_policy("priority");
  for (const auto& [id, tenant] : tenants_) *status.add_tenants() = Describe(id, tenant);
  return status;
}

}  // namespace weir
