#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "proto/codec.h"
#include "scheduler/server/node.h"

namespace weir {
namespace {

constexpr absl::Duration kLongestHoldWait = absl::Minutes(10);
// For a user who is not an admin.
constexpr int kMostPendingHolds = 64;
constexpr int kMostOverrides = 256;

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
  route("TakeTimings", &Node::Timings);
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
  reply.set_memory_bytes(admission->entitlement.terms.memory);
  reply.set_note(admission->note);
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
  // Where /proc hides the process, its pid alone must do.
  const ProcessId process = InspectProcess(pid).value_or(ProcessInfo{{pid}}).id;
  const bool exists = IsAlive(process);
  if (found == tenants_.end() || !exists) {
    return absl::NotFoundError(absl::StrCat(
        "process ", pid, exists ? " is not a tenant: see weir status" : " does not exist"));
  }
  if (found->second.peer.uid != peer.uid && !access_.IsAdmin(peer)) {
    return absl::PermissionDeniedError(absl::StrCat("process ", pid, " belongs to another user"));
  }
  Selection selection{.job = found->second.job, .tenants = {}, .processes = {process}};
  for (const auto& [id, tenant] : tenants_) {
    if (tenant.job != selection.job) continue;
    selection.tenants.insert(id);
    selection.processes.insert(tenant.peer.process);
  }
  return selection;
}

absl::Status Node::Order(const Peer& peer, const Selection& selection, const Override& order) {
  const bool adds = order != Override() && overrides_.Find(selection.job) == Override();
  if (adds && !access_.IsAdmin(peer) && overrides_.Count(JobPrefix(peer.uid)) >= kMostOverrides) {
    return quotas_.Refuse(clock_(), peer.uid, "overrides",
                          absl::StrCat("has held or changed ", kMostOverrides, " running jobs"));
  }
  absl::Status saved = overrides_.Put(selection.job, order, selection.processes);
  for (const TenantId id : selection.tenants) Readmit(id);
  Settle();
  return saved;
}

void Node::Hold(const std::shared_ptr<Call>& call, const proto::HoldRequest& request) {
  const Peer& peer = call->peer;
  const absl::StatusOr<Selection> selection = Select(peer, request.target());
  if (!selection.ok()) return call->Finish(selection.status());
  const auto is_own = [&](const PendingHold& hold) { return hold.call->peer.uid == peer.uid; };
  if (!call->admin && std::ranges::count_if(pending_holds_, is_own) >= kMostPendingHolds) {
    return call->Finish(quotas_.Refuse(clock_(), peer.uid, "holds",
                                       absl::StrCat("waits for ", kMostPendingHolds, " holds")));
  }
  Override order = overrides_.Find(selection->job);
  order.held = true;
  order.held_by_admin = order.held_by_admin || access_.IsAdmin(peer);
  if (absl::Status status = Order(peer, *selection, order); !status.ok())
    return call->Finish(status);

  const absl::Time now = clock_();
  const absl::Duration wait = std::min(absl::Milliseconds(request.timeout_ms()), kLongestHoldWait);
  pending_holds_.push_back({selection->tenants, now + wait, call});
  call->on_end = [this, call] {
    pending_holds_.remove_if([&](const PendingHold& hold) { return hold.call == call; });
  };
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
  if (absl::Status status = Order(peer, *selection, order); !status.ok()) return status;
  return proto::Done();
}

absl::Status Node::MaySet(const Peer& peer, const Selection& selection, const Claim& terms) const {
  if (access_.IsAdmin(peer)) {
    if (!terms.contains("class")) return ApplyClaim(terms, {}).status();
    const auto name = LookUpClass(access_.config(), terms.at("class"));
    return name.ok() ? ApplyClaim(terms, {}).status() : name.status();
  }
  // By the rights of the tenants, which may be in another cgroup than their owner's shell.
  const Claim earlier = overrides_.Find(selection.job).terms;
  for (const TenantId id : selection.tenants) {
    const Tenant& tenant = tenants_.at(id);
    const Claim claim = tenant.given ? terms : Overlay(Overlay(tenant.claim, earlier), terms);
    const absl::StatusOr<Admission> admission = access_.Admit(tenant.peer, claim);
    if (!terms.empty() && !admission.ok()) return admission.status();
    if (admission.ok() && !admission->note.empty()) {
      return absl::PermissionDeniedError(admission->note);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<proto::Done> Node::Set(const Peer& peer, const proto::SetRequest& request) {
  const absl::StatusOr<Selection> selection = Select(peer, request.target());
  if (!selection.ok()) return selection.status();
  const Claim changes = Decode(request.terms());
  Claim added = changes;
  std::erase_if(added, [](const auto& term) { return term.second.empty(); });
  if (absl::Status status = MaySet(peer, *selection, added); !status.ok()) return status;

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
  if (absl::Status status = Order(peer, *selection, order); !status.ok()) return status;
  return proto::Done();
}

}  // namespace weir
