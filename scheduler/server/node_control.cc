#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "scheduler/server/node.h"
#include "scheduler/server/wire.h"

namespace weir {
namespace {

constexpr absl::Duration kLongestHoldWait = absl::Minutes(10);
constexpr size_t kMostPendingHolds = 1024;

}  // namespace

void Node::ServeControl() {
  const std::string service = "/weir.proto.Control/";
  const auto route = [&]<typename Request, typename Response>(
                         const char* name,
                         absl::StatusOr<Response> (Node::*method)(const Peer&, const Request&)) {
    router_.Unary<Request, Response>(service + name,
                                     [this, method](const Call& call, const Request& request) {
                                       return (this->*method)(call.peer, request);
                                     });
  };
  route("Check", &Node::Check);
  route("Release", &Node::Release);
  route("Set", &Node::Set);
  route("Policy", &Node::SwitchPolicy);
  router_.Unary<proto::StatusRequest, proto::NodeStatus>(
      service + "Status", [this](const Call& call, const auto&) { return Status(call.peer); });
  router_.ServerStream<proto::HoldRequest>(service + "Hold", std::bind_front(&Node::Hold, this));
}

absl::StatusOr<proto::CheckReply> Node::Check(const Peer& peer,
                                              const proto::CheckRequest& request) {
  const absl::StatusOr<Admission> admission = access_.Admit(peer, Decode(request.terms()));
  if (!admission.ok()) return admission.status();
  proto::CheckReply reply;
  reply.set_memory_bytes(admission->terms.memory);
  return reply;
}

absl::StatusOr<Node::Selection> Node::Select(const Peer& peer, const proto::Target& target) const {
  const pid_t pid = target.pid();
  const auto is_process = [&](const auto& entry) { return entry.second.peer.process.pid == pid; };
  const std::string default_job = absl::StrCat("run-", pid, "-");
  const auto was_started_by = [&](const auto& entry) {
    const std::string& job = entry.second.job_name;
    return !job.empty() && (job == target.job() || absl::StartsWith(job, default_job)) &&
           DescendsFrom(entry.second.peer.process.pid, pid);
  };
  auto found = std::ranges::find_if(tenants_, is_process);
  if (found == tenants_.end()) found = std::ranges::find_if(tenants_, was_started_by);
  const std::optional<ProcessInfo> process = InspectProcess(pid);
  if (found == tenants_.end() || !process) {
    return absl::NotFoundError(absl::StrCat(
        "process ", pid, process ? " is not a tenant: see weir status" : " does not exist"));
  }
  if (found->second.peer.uid != peer.uid && !access_.IsAdmin(peer)) {
    return absl::PermissionDeniedError(absl::StrCat("process ", pid, " belongs to another user"));
  }
  Selection selection{.job = found->second.job, .tenants = {}, .processes = {process->id}};
  for (const auto& [id, tenant] : tenants_) {
    if (tenant.job != selection.job) continue;
    selection.tenants.insert(id);
    selection.processes.insert(tenant.peer.process);
  }
  return selection;
}

absl::Status Node::Order(const Selection& selection, const Override& order) {
  absl::Status saved = overrides_.Put(selection.job, order, selection.processes);
  for (const TenantId id : selection.tenants) Readmit(id);
  Settle();
  return saved;
}

void Node::Hold(const std::shared_ptr<Call>& call, const proto::HoldRequest& request) {
  const Peer& peer = call->peer;
  const absl::StatusOr<Selection> selection = Select(peer, request.target());
  if (!selection.ok()) return call->Finish(selection.status());
  if (pending_holds_.size() >= kMostPendingHolds) {
    return call->Finish(absl::ResourceExhaustedError("too many holds are waiting to be confirmed"));
  }
  Override order = overrides_.Find(selection->job);
  order.held = true;
  order.held_by_admin = order.held_by_admin || access_.IsAdmin(peer);
  if (const absl::Status status = Order(*selection, order); !status.ok())
    return call->Finish(status);

  const absl::Time now = MonotonicNow();
  const absl::Duration wait = std::min(absl::Milliseconds(request.timeout_ms()), kLongestHoldWait);
  pending_holds_.push_back({selection->tenants, now + wait, call});
  SettleHolds(now);
}

void Node::SettleHolds(absl::Time now) {
  pending_holds_.remove_if([&](PendingHold& hold) {
    std::erase_if(hold.unconfirmed,
                  [&](TenantId id) { return !tenants_.contains(id) || core_.Inspect(id).quiet; });
    if (hold.unconfirmed.empty()) {
      Router::Answer<proto::Done>(*hold.call, proto::Done());
      return true;
    }
    const Tenant& late = tenants_.at(*hold.unconfirmed.begin());
    if (!overrides_.Find(late.job).held) {
      hold.call->Finish(absl::AbortedError("it was released before it confirmed the hold"));
    } else if (now >= hold.deadline) {
      hold.call->Finish(absl::AbortedError(absl::StrCat(
          "process ", late.peer.process.pid, " did not confirm in time: it is stopped, or still ",
          "in a long kernel; the hold stays until weir release")));
    } else {
      timer_.WakeBy(hold.deadline);
      return false;
    }
    return true;
  });
}

absl::StatusOr<proto::Done> Node::Release(const Peer& peer, const proto::Target& target) {
  const absl::StatusOr<Selection> selection = Select(peer, target);
  if (!selection.ok()) return selection.status();
  Override order = overrides_.Find(selection->job);
  if (order.held_by_admin && !access_.IsAdmin(peer)) {
    return absl::PermissionDeniedError("an admin placed this hold, and only an admin may lift it");
  }
  order.held = order.held_by_admin = false;
  if (const absl::Status status = Order(*selection, order); !status.ok()) return status;
  return proto::Done();
}

absl::StatusOr<proto::Done> Node::Set(const Peer& peer, const proto::SetRequest& request) {
  const absl::StatusOr<Selection> selection = Select(peer, request.target());
  if (!selection.ok()) return selection.status();
  const Claim changes = Decode(request.terms());
  Claim added = changes;
  std::erase_if(added, [](const auto& term) { return term.second.empty(); });
  if (const auto admission = access_.Admit(peer, added); !admission.ok()) return admission.status();

  Override order = overrides_.Find(selection->job);
  const auto change = [&](Claim& terms) {
    terms = Overlay(terms, added);
    for (const auto& [name, value] : changes) {
      if (value.empty()) terms.erase(name);
    }
  };
  if (access_.IsAdmin(peer)) {
    change(order.admin_terms);
    for (const auto& [name, value] : changes) order.terms.erase(name);
  } else {
    const Claim outcome = Overlay(added, order.admin_terms);
    for (const auto& [name, value] : added) {
      if (!outcome.contains(name) || order.admin_terms.contains(name)) {
        return absl::PermissionDeniedError("an admin has set its " + name);
      }
    }
    change(order.terms);
  }
  if (const absl::Status status = Order(*selection, order); !status.ok()) return status;
  return proto::Done();
}

absl::StatusOr<Policy> LookUpPolicy(const std::string& name) {
  if (std::optional<Policy> policy = FindPolicy(name)) return *std::move(policy);
  const auto spell = [](std::string* out, const PolicyInfo& info) {
    absl::StrAppend(out, info.name, info.takes_parameter ? "[:K]" : "");
  };
  return absl::InvalidArgumentError(absl::StrCat("unknown policy '", name, "': the policies are ",
                                                 absl::StrJoin(BuiltInPolicies(), ", ", spell)));
}

absl::StatusOr<proto::PolicyReply> Node::SwitchPolicy(const Peer& peer,
                                                      const proto::PolicyRequest& request) {
  if (!request.name().empty()) {
    if (!access_.IsAdmin(peer)) {
      return absl::PermissionDeniedError(
          "changing the policy needs root, the daemon's user or the group weir");
    }
    absl::StatusOr<Policy> policy = LookUpPolicy(Clip(request.name()));
    if (!policy.ok()) return policy.status();
    if (const absl::Status status = overrides_.PutPolicy(policy->name); !status.ok()) return status;
    policy_ = *std::move(policy);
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
  std::map<std::string, Policy> by_device;
  if (imposed_) {
    for (const std::string& device : imposed_->devices) by_device[device] = imposed_->policy;
  }
  core_.SetPolicy(imposed_ && imposed_->devices.empty() ? imposed_->policy : policy_, by_device);
  Settle();
}

void Node::Reconsider(const std::string& device) {
  core_.Reconsider(device);
  Settle();
}

}  // namespace weir
