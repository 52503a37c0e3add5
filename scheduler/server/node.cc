#include "scheduler/server/node.h"

#include <sys/epoll.h>
#include <sys/syscall.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "scheduler/server/wire.h"

namespace weir {
namespace {

constexpr int kMostUnknownCalls = 16;
constexpr absl::Duration kNicePoll = absl::Seconds(1);

std::string JobKey(const Peer& peer, const std::string& name, TenantId id) {
  if (!name.empty()) return absl::StrCat("user ", peer.uid, " ", name);
  if (peer.process.pid == 0) return absl::StrCat("tenant ", id);
  return absl::StrCat("process ", peer.process.pid, " ", peer.process.start_time);
}

void Keep(const proto::Report& report, proto::Report& kept) {
  kept.set_launches(report.launches());
  kept.set_commands(report.commands());
  kept.set_memory_bytes(report.memory_bytes());
  proto::Abilities& abilities = *kept.mutable_abilities();
  abilities.set_slice(report.abilities().slice());
  abilities.set_freeze(report.abilities().freeze());
  abilities.set_note(Clip(report.abilities().note()));
  abilities.clear_unknown_calls();
  for (const std::string& call : report.abilities().unknown_calls()) {
    if (abilities.unknown_calls_size() < kMostUnknownCalls) abilities.add_unknown_calls(Clip(call));
  }
}

}  // namespace

Node::Node(Loop& loop, Overrides overrides, const Tuning& tuning, Policy policy)
    : loop_(loop),
      timer_(loop, [this] { Settle(); }),
      nice_timer_(loop, [this] { PollNiceValues(); }),
      overrides_(std::move(overrides)),
      core_(tuning) {
  core_.SetPolicy(std::move(policy));
}

TenantId Node::Join(const Peer& peer, const proto::Hello& hello, GrantSink& sink) {
  const TenantId id = ++last_id_;
  Tenant& tenant = tenants_[id];
  tenant.peer = peer;
  tenant.sink = &sink;
  tenant.name = Clip(hello.name());
  tenant.device = Clip(hello.device_id());
  tenant.device_name = Clip(hello.device_name());
  tenant.job_name = Clip(hello.job());
  tenant.job = JobKey(peer, tenant.job_name, id);
  Reclaim(tenant, Decode(hello.terms()));

  // The stream alone would not tell of a death while a forked child keeps the socket open.
  if (Fd pidfd(static_cast<int>(syscall(SYS_pidfd_open, peer.process.pid, 0))); pidfd) {
    tenant.death.emplace(loop_, std::move(pidfd), EPOLLIN, [this, id, &sink] {
      Leave(id);
      sink.Close();
    });
  }
  overrides_.Enter(tenant.job, peer.process);
  nice_timer_.WakeBy(MonotonicNow() + kNicePoll);
  core_.Join(MonotonicNow(), id, tenant.device, tenant.job, {});
  Readmit(id);
  Settle();
  return id;
}

void Node::Hear(TenantId id, const proto::TenantMessage& message) {
  const auto found = tenants_.find(id);
  if (found == tenants_.end()) return;
  if (message.has_report()) {
    core_.Hear(MonotonicNow(), id, Decode(message.report()));
    Settle();
    Keep(message.report(), found->second.report);
  } else if (message.has_reclaim()) {
    Reclaim(found->second, Decode(message.reclaim().terms()));
    Readmit(id);
    Settle();
  }
}

void Node::Leave(TenantId id) {
  if (tenants_.erase(id) == 0) return;
  core_.Leave(MonotonicNow(), id);
  Settle();
}

void Node::Reclaim(Tenant& tenant, Claim claim) const {
  const absl::Status status = access_.Admit(tenant.peer, claim).status();
  tenant.refusal = std::string(status.message());
  if (status.ok()) tenant.claim = std::move(claim);
}

void Node::Readmit(TenantId id) {
  Tenant& tenant = tenants_.at(id);
  const Override order = overrides_.Find(tenant.job);
  // Each layer counts only if the whole is valid. What the owner has set is checked for each
  // tenant, since the processes of one user can be in different groups.
  Claim claim;
  for (const Claim* layer : {&std::as_const(tenant.claim), &order.terms}) {
    Claim layered = Overlay(claim, *layer);
    if (access_.Admit(tenant.peer, layered).ok()) claim = std::move(layered);
  }
  absl::StatusOr<Admission> admission = access_.Resolve(Overlay(claim, order.admin_terms));
  if (!admission.ok()) admission = access_.Resolve(claim);

  tenant.class_name = admission->class_name;
  tenant.entitlement = {.terms = admission->terms,
                        .nice = NiceValue(tenant.peer.process.pid),
                        .highest_priority = access_.HighestPriority(tenant.peer),
                        .held = order.held};
  core_.Entitle(id, tenant.entitlement);
}

void Node::PollNiceValues() {
  for (auto& [id, tenant] : tenants_) {
    tenant.entitlement.nice = NiceValue(tenant.peer.process.pid);
    core_.Entitle(id, tenant.entitlement);
  }
  Settle();
  if (!tenants_.empty()) nice_timer_.WakeBy(MonotonicNow() + kNicePoll);
}

void Node::Settle() {
  const absl::Time now = MonotonicNow();
  for (const Delivery& delivery : core_.Advance(now)) {
    tenants_.at(delivery.tenant).sink->Send(Encode(delivery.grant));
  }
  timer_.WakeBy(core_.next_wake());
  SettleHolds(now);
}

}  // namespace weir
