#include "scheduler/server/node.h"

#include <sys/epoll.h>
#include <sys/syscall.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "scheduler/server/wire.h"

namespace weir {
namespace {

constexpr int kMostUnknownCalls = 16;

std::string JobKey(const Peer& peer, const std::string& name, TenantId id) {
  if (!name.empty()) return absl::StrCat("user ", peer.uid, " ", name);
  if (peer.process.pid == 0) return absl::StrCat("tenant ", id);
  return absl::StrCat("process ", peer.process.pid, " ", peer.process.start_time);
}

void Keep(const proto::Report& report, proto::Report& kept) {
  kept.set_launches(report.launches());
  kept.set_commands(report.commands());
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

Node::Node(Loop& loop, Overrides overrides)
    : loop_(loop), timer_(loop, [this] { Settle(); }), overrides_(std::move(overrides)) {}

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
  tenant.claim = Decode(hello.terms());

  // The stream alone would not tell of a death while a forked child keeps the socket open.
  if (Fd pidfd(static_cast<int>(syscall(SYS_pidfd_open, peer.process.pid, 0))); pidfd) {
    tenant.death.emplace(loop_, std::move(pidfd), EPOLLIN, [this, id, &sink] {
      Leave(id);
      sink.Close();
    });
  }
  overrides_.Enter(tenant.job, peer.process);
  core_.Join(id, tenant.device, tenant.job, {});
  Readmit(id);
  Settle();
  return id;
}

void Node::Hear(TenantId id, const proto::TenantMessage& message) {
  const auto found = tenants_.find(id);
  if (found == tenants_.end()) return;
  if (message.has_report()) {
    core_.OnReport(MonotonicNow(), id, Decode(message.report()));
    Settle();
    Keep(message.report(), found->second.report);
  }
}

void Node::Leave(TenantId id) {
  if (tenants_.erase(id) == 0) return;
  core_.Leave(id);
  Settle();
}

void Node::Readmit(TenantId id) {
  Tenant& tenant = tenants_.at(id);
  const absl::StatusOr<Admission> admission = access_.Admit(tenant.peer, tenant.claim);
  tenant.refusal = std::string(admission.status().message());
  tenant.admission = admission.ok() ? *admission : *access_.Resolve({});
  core_.SetTerms(id, tenant.admission.terms);
  core_.SetHeld(id, overrides_.Find(tenant.job).held);
}

void Node::Settle() {
  const absl::Time now = MonotonicNow();
  for (const auto& [id, grant] : core_.Advance(now)) tenants_.at(id).sink->Send(Encode(grant));
  timer_.WakeBy(core_.next_wake());
  SettleHolds(now);
}

}  // namespace weir
