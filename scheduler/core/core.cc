#include "scheduler/core/core.h"

#include <algorithm>
#include <climits>
#include <set>

namespace weir {

void Core::Join(TenantId id, const std::string& device, const std::string& job,
                const Terms& terms) {
  Tenant& tenant = tenants_[id];
  tenant.id = id;
  tenant.device = device;
  tenant.job = job;
  tenant.terms = terms;
}

void Core::OnReport(absl::Time now, TenantId id, const Report& report) {
  tenants_.at(id).report = report;
  tenants_.at(id).heard_at = now;
}

void Core::Decide(absl::Time now, std::string& turn, const std::vector<Tenant*>& tenants) {
  int top = INT_MIN;
  for (const Tenant* t : tenants) top = std::max(top, t->terms.priority);
  std::set<std::string> top_jobs;
  const Tenant* above = nullptr;
  for (const Tenant* t : tenants) {
    if (t->terms.priority == top) top_jobs.insert(t->job);
  }
  std::vector<Tenant*> lower;
  for (Tenant* t : tenants) {
    if (!top_jobs.contains(t->job)) {
      lower.push_back(t);
    } else if (t->busy) {
      above = t;
    }
  }
  const auto order = [&](const Tenant* t) {
    const bool within_turn = t->job == turn && (!t->busy || now < t->turn_at + tuning_.turn);
    return std::tuple(t->busy, t->terms.priority, within_turn, now - t->turn_at);
  };
  const Tenant* next = lower.empty() ? nullptr : std::ranges::max(lower, {}, order);
  bool draining = false;
  for (Tenant* t : lower) {
    if (next->job != turn && t->job == turn) t->draining_until = now + tuning_.handover_timeout;
    if (t->job == next->job && next->job != turn) t->turn_at = now;
    if (!t->busy || t->standing.quiet || t->job == next->job) t->draining_until = {};
    if (now < t->draining_until) {
      draining = true;
      next_wake_ = std::min(next_wake_, t->draining_until);
    }
    if (t->busy && t->job != next->job) next_wake_ = std::min(next_wake_, now + tuning_.turn / 4);
  }
  turn = next != nullptr ? next->job : "";
  for (Tenant* t : tenants) {
    if (lower.empty()) break;
    Grant& grant = t->wanted;
    if (top_jobs.contains(t->job)) {
      grant.prompt = true;
      if (tenants.size() - lower.size() == 1) grant.slice = tuning_.long_slice;
      continue;
    }
    grant.slice = tuning_.short_slice;
    grant.batch = tuning_.short_batch;
    grant.prompt = lower.size() > 1;
    grant.confirm = grant.freeze = t->job != turn && t->busy;
    grant.hold = t->job != turn || draining || above != nullptr;
    if (grant.hold) {
      t->standing.reason = above != nullptr ? Reason::kBehind : Reason::kTurn;
      t->standing.behind = above != nullptr ? above->id : next->id;
    }
  }
}

std::vector<Delivery> Core::Advance(absl::Time now) {
  next_wake_ = absl::InfiniteFuture();
  std::map<std::string, std::vector<Tenant*>> devices;
  for (auto& [id, t] : tenants_) {
    t.busy = t.report.busy && now < t.heard_at + tuning_.silence && !t.operator_hold;
    if (t.busy) next_wake_ = std::min(next_wake_, t.heard_at + tuning_.silence);
    t.standing.quiet = t.standing.grant.confirm && t.report.quiet == t.standing.grant.serial;
    t.wanted = {};
    t.standing.reason = t.operator_hold ? Reason::kOperator : Reason::kNone;
    if (t.operator_hold) {
      t.wanted.hold = t.wanted.confirm = t.wanted.freeze = true;
    } else {
      devices[t.device].push_back(&t);
    }
  }
  for (const auto& [device, tenants] : devices) Decide(now, turns_[device], tenants);

  std::vector<Delivery> deliveries;
  for (auto& [id, t] : tenants_) {
    Grant& grant = t.standing.grant;
    t.wanted.freeze = t.wanted.freeze && t.report.can_freeze;
    if (!t.report.can_slice) t.wanted.slice = {};
    const bool leased = t.wanted != Grant{};
    if (leased) t.wanted.lease = tuning_.lease;
    t.wanted.serial = grant.serial;
    const bool changed = t.wanted != grant || grant.serial == 0;
    if (changed) {
      grant = t.wanted;
      ++grant.serial;
      t.standing.quiet = false;
    }
    if (changed || (leased && now >= t.sent_at + tuning_.renewal)) {
      deliveries.push_back({id, grant});
      t.sent_at = now;
    }
    if (leased) next_wake_ = std::min(next_wake_, t.sent_at + tuning_.renewal);
    using enum Standing::State;
    t.standing.state = t.operator_hold || (t.busy && grant.hold) ? kHeld
                       : t.busy                                  ? kRunning
                                                                 : kIdle;
  }
  return deliveries;
}

}  // namespace weir
