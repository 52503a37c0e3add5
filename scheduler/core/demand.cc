#include "scheduler/core/demand.h"

#include <algorithm>
#include <utility>
#include "scheduler/core/state.h"

namespace weir::core {

bool Reports::Hear(const Tuning& tuning, absl::Time now, const Report& report,
                   const Tenant& tenant) {
  const auto request = report.request ? std::optional(report.request->serial) : std::nullopt;
  const bool may_confirm = tenant.hold.state() != Hold::State::kStopped;
  const bool is_news = request != request_ || report.wants_device() != busy_ ||
                       (report.quiet != quiet_ && may_confirm) ||
                       report.abilities.slice != can_slice_ ||
                       report.abilities.freeze != can_freeze_;
  if (!request) {
    request_due_ = absl::InfiniteFuture();
  } else if (request != request_) {
    request_due_ = now + report.request->remaining.value_or(tenant.entitlement.terms.deadline);
    new_request_ = true;
  }
  request_ = request;
  wants_device_ = report.wants_device();
  can_slice_ = report.abilities.slice;
  can_freeze_ = report.abilities.freeze;
  quiet_ = report.quiet;
  silent_at_ = now + tuning.silence;
  return is_news;
}

bool Reports::Update(absl::Time now) {
  busy_ = wants_device_ && now < silent_at_;
  busy_until_ = busy_ ? absl::InfiniteFuture() : std::min(busy_until_, now);
  return std::exchange(new_request_, false);
}

void Demand::Account(double served, double kept) {
  if (served > 0) {
    view_.served = absl::Seconds(served_ += served);
    view_.burst_served = absl::Seconds(burst_served_ += served);
  }
  time_busy_.Add(kept, view_.busy);
}

void Demand::Update(Pass& pass, std::span<Tenant* const> tenants) {
  const Tuning& tuning = pass.tuning;
  if (pass.now >= current_until_) ReadTenants(pass, tenants);
  pass.WakeBy(silent_at_);
  view_.greedy = time_busy_.value() > (view_.greedy ? tuning.greedy_until : tuning.greedy_above);
}

void Demand::ReadTenants(const Pass& pass, std::span<Tenant* const> tenants) {
  const bool was_busy = std::exchange(view_.busy, false);
  bool new_request = false;
  view_.due = current_until_ = silent_at_ = absl::InfiniteFuture();
  can_slice_ = true;
  active_ = 0;
  for (Tenant* tenant : tenants) {
    Reports& reports = tenant->reports;
    new_request |= reports.Update(pass.now);
    tenant->hold.Hear(reports.quiet(), tenant->grant.serial);
    can_slice_ &= reports.can_slice();
    const absl::Time active_until = reports.busy_until() + pass.tuning.crowding;
    if (pass.now < active_until) {
      ++active_;
      current_until_ = std::min(current_until_, active_until);
    }
    if (reports.busy()) {
      view_.busy = true;
      view_.due = std::min(view_.due, reports.request_due());
      silent_at_ = std::min(silent_at_, reports.silent_at());
    }
  }
  current_until_ = std::min(current_until_, silent_at_);
  MergeEntitlements(tenants);

  if (view_.busy != was_busy || new_request) EndBurst(pass.now);
  if (view_.busy && view_.due == absl::InfiniteFuture()) {
    view_.due = burst_start_ + view_.terms.deadline;
  }
}

void Demand::MergeEntitlements(std::span<Tenant* const> tenants) {
  const Entitlement& first = tenants.front()->entitlement;
  Terms& terms = view_.terms = first.terms;
  view_.nice = first.nice;
  view_.highest_priority = first.highest_priority;
  held_ = first.held;
  owner_ = first.owner;
  owners_weight_ = first.owners_weight;
  for (const Tenant* tenant : tenants.subspan(1)) {
    const Entitlement& other = tenant->entitlement;
    terms.priority = std::max(terms.priority, other.terms.priority);
    terms.weight = std::max(terms.weight, other.terms.weight);
    terms.cap = std::min(terms.cap, other.terms.cap);
    terms.deadline = std::min(terms.deadline, other.terms.deadline);
    view_.nice = std::min(view_.nice, other.nice);
    view_.highest_priority = std::max(view_.highest_priority, other.highest_priority);
    held_ |= other.held;
    owners_weight_ = std::max(owners_weight_, other.owners_weight);
  }
}

void Demand::EndBurst(absl::Time now) {
  const double length = std::exchange(burst_served_, 0);
  burst_start_ = now;
  view_.burst_served = absl::ZeroDuration();
  if (length == 0) return;
  bursts_[bursts_seen_++ % bursts_.size()] = length;
  auto copy = bursts_;
  const std::span recent(copy.data(), std::min(bursts_seen_, copy.size()));
  std::ranges::sort(recent);
  view_.median_burst = absl::Seconds(recent[(recent.size() - 1) / 2]);
  view_.longest_burst = absl::Seconds(recent.back());
}

}  // namespace weir::core
