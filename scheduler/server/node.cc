#include "scheduler/server/node.h"

#include <sys/epoll.h>
#include <sys/syscall.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/codec.h"

namespace weir {
namespace {

constexpr int kMostUnknownCalls = 16;
constexpr size_t kDecisionsKept = 1 << 16;
constexpr absl::Duration kNicePoll = absl::Seconds(1);

// A job has the highest priority of its tenants, so those with a given class keep to themselves.
std::string JobKey(const Access& access, const Peer& peer, const std::string& name, TenantId id) {
  const auto [pid, start_time] = peer.process;
  if (!name.empty()) {
    const Admission plain = *access.Admit(peer, {});
    return absl::StrCat(JobPrefix(peer.uid), "job/", plain.given ? plain.class_name : "", " ",
                        name);
  }
  if (pid == 0) return absl::StrCat(JobPrefix(peer.uid), "tenant ", id);
  return absl::StrCat(JobPrefix(peer.uid), "process ", pid, " ", start_time);
}

void Keep(const proto::Report& report, proto::Report& kept) {
  kept.set_busy(report.busy());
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

std::string JobPrefix(uid_t user) { return absl::StrCat("user ", user, " "); }

Node::Node(Loop& loop, Overrides overrides, Config config, std::function<absl::Time()> clock)
    : loop_(loop),
      clock_(std::move(clock)),
      timer_(loop, [this] { Settle(); }),
      nice_timer_(loop, [this] { PollNiceValues(); }),
      overrides_(std::move(overrides)) {
  Configure(std::move(config));
  ServeTenants();
  ServeControl();
}

void Node::ServeTenants() {
  using Message = proto::TenantMessage;
  router_.Bidirectional<Message>("/weir.proto.Scheduler/Attend", [this](const auto& call) {
    return [this, call, id = TenantId{0}](const Message& message) mutable {
      if (message.has_hello() != (id == 0)) {
        call->Finish(absl::InvalidArgumentError("a Hello must come first, and only once"));
        Leave(id);
      } else if (id == 0) {
        id = Join(call, message.hello());
      } else {
        Hear(id, message);
      }
    };
  });
}

TenantId Node::Join(const std::shared_ptr<Call>& call, const proto::Hello& hello) {
  const Peer& peer = call->peer;
  const absl::Status room = quotas_.MayTake(clock_(), peer.uid, call->admin, Quotas::kTenants);
  // Opened first, so that it is of the process that is then found alive.
  Fd pidfd(static_cast<int>(syscall(SYS_pidfd_open, peer.process.pid, 0)));
  if (!room.ok() || (peer.process.pid != 0 && !IsAlive(peer.process))) {
    call->Finish(room.ok() ? absl::NotFoundError("the process that connected has ended") : room);
    return 0;
  }
  quotas_.Take(peer.uid, Quotas::kTenants, 1);
  const TenantId id = ++last_id_;
  Tenant& tenant = tenants_[id];
  tenant.id = id;
  tenant.peer = peer;
  tenant.call = call;
  call->on_end = [this, id] { Leave(id); };
  tenant.name = Clip(hello.name());
  tenant.device = Clip(hello.device_id());
  tenant.device_name = Clip(hello.device_name());
  tenant.job_name = Clip(hello.job());
  tenant.job =
      overrides_.BoundJob(peer.process).value_or(JobKey(access_, peer, tenant.job_name, id));
  tenant.wanted = Decode(hello.terms());

  // The stream alone would not tell of a death while a forked child keeps the socket open.
  if (pidfd) {
    tenant.death.emplace(loop_, std::move(pidfd), EPOLLIN, [this, id, call] {
      call->Cancel();
      Leave(id);
    });
  }
  overrides_.Enter(tenant.job, peer.process);
  nice_timer_.WakeBy(clock_() + kNicePoll);
  core_.Join(clock_(), id, tenant.device, tenant.job, {});
  Readmit(id);
  Settle();
  return id;
}

void Node::Hear(TenantId id, const proto::TenantMessage& message) {
  const auto found = tenants_.find(id);
  if (found == tenants_.end()) return;
  if (message.has_report()) {
    const absl::Time now = clock_();
    Report report = Decode(message.report());
    // Its class's deadline counts, not one that it names.
    if (found->second.given && report.request) report.request->remaining.reset();
    core_.Hear(now, id, report);
    Notify(&Observer::Heard, now, found->second, message.report());
    Settle();
    Keep(message.report(), found->second.report);
  } else if (message.has_reclaim()) {
    found->second.wanted = Decode(message.reclaim().terms());
    Readmit(id);
    Settle();
  }
}

void Node::Leave(TenantId id) {
  const auto found = tenants_.find(id);
  if (found == tenants_.end()) return;
  const absl::Time now = clock_();
  if (!observers_.empty()) core_.Tally(now);
  quotas_.Take(found->second.peer.uid, Quotas::kTenants, -1);
  Notify(&Observer::Left, now, found->second);
  tenants_.erase(found);
  core_.Leave(now, id);
  Settle();
}

void Node::Readmit(TenantId id) {
  Tenant& tenant = tenants_.at(id);
  const absl::StatusOr<Admission> own = access_.Admit(tenant.peer, tenant.wanted);
  tenant.refusal = own.ok() ? own->note : std::string(own.status().message());
  const bool first = tenant.class_name.empty();
  tenant.claim =
      own.ok() ? tenant.wanted : access_.Salvage(tenant.peer, first ? tenant.wanted : tenant.claim);

  // What the owner has set is checked for each tenant, since the processes of one user can be in
  // different groups and cgroups.
  const Override order = overrides_.Find(tenant.job);
  absl::StatusOr<Admission> admission =
      access_.Admit(tenant.peer, Overlay(tenant.claim, order.terms), order.admin_terms);
  if (!admission.ok()) admission = access_.Admit(tenant.peer, tenant.claim, order.admin_terms);

  tenant.given = admission->given;
  Entitlement entitlement = admission->entitlement;
  entitlement.nice = NiceValue(tenant.peer.process.pid);
  entitlement.held = order.held;
  if (tenant.class_name == admission->class_name && tenant.entitlement == entitlement) return;
  const auto event = first ? &Observer::Joined : &Observer::Changed;
  tenant.class_name = admission->class_name;
  tenant.entitlement = entitlement;
  core_.Entitle(id, entitlement);
  Notify(event, clock_(), tenant);
}

void Node::PollNiceValues() {
  for (const auto& [id, tenant] : tenants_) {
    if (tenant.entitlement.nice != NiceValue(tenant.peer.process.pid)) Readmit(id);
  }
  Settle();
  if (!tenants_.empty()) nice_timer_.WakeBy(clock_() + kNicePoll);
}

void Node::Settle() {
  const absl::Time now = clock_();
  while (core_.next_wake() <= now) {
    const absl::Time began = clock_();
    const auto [deliveries, restated] = core_.AdvanceOne(now);
    const absl::Duration took = clock_() - began;
    for (const Delivery& delivery : deliveries) Send(delivery.tenant, delivery.grant);
    decision_times_.push_back(absl::ToInt64Nanoseconds(std::min(took, absl::Seconds(1))));
    if (decision_times_.size() > kDecisionsKept) decision_times_.pop_front();
    std::erase(observers_, nullptr);
    if (!observers_.empty()) {
      for (const Delivery& delivery : deliveries) {
        Notify(&Observer::Sent, now, tenants_.at(delivery.tenant), delivery);
      }
      for (const TenantId id : restated) Notify(&Observer::Restated, id);
      Notify(&Observer::Decided, now, took);
    }
  }
  timer_.WakeOnlyBy(now, core_.next_wake());
  SettleHolds(now);
}

void Node::Send(TenantId id, Grant grant) {
  grant.prompt |= prompt_wishes_ > 0;
  tenants_.at(id).call->SendNewest(Encode(grant));
}

void Node::WantPromptReports(bool wanted) {
  prompt_wishes_ += wanted ? 1 : -1;
  if (prompt_wishes_ != (wanted ? 1 : 0)) return;
  for (const auto& [id, tenant] : tenants_) Send(id, core_.Inspect(id).grant);
}

void Node::AddObserver(Observer& observer) {
  observers_.push_back(&observer);
  const absl::Time now = clock_();
  for (const auto& [id, tenant] : tenants_) {
    const Standing standing = core_.Inspect(id);
    observer.Joined(now, tenant);
    observer.Heard(now, tenant, tenant.report);
    observer.Sent(now, tenant, {.tenant = id, .grant = standing.grant, .reason = standing.reason});
  }
}

void Node::RemoveObserver(Observer& observer) {
  std::ranges::replace(observers_, &observer, nullptr);
}

const TenantInfo* Node::Find(TenantId id) const {
  const auto found = tenants_.find(id);
  return found != tenants_.end() ? &found->second : nullptr;
}

}  // namespace weir
