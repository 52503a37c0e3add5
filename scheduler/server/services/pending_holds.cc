#include "scheduler/server/services/pending_holds.h"

#include <algorithm>
#include "absl/strings/str_cat.h"

namespace weir {

PendingHolds::PendingHolds(Node& node)
    : node_(node), timer_(node.loop, [this] { AnswerAll(node_.loop.Now()); }) {
  node_.observers.Add(*this);
}

int PendingHolds::CountOf(uid_t user) const {
  return static_cast<int>(std::ranges::count_if(
      holds_, [&](const Pending& hold) { return hold.call->peer.uid == user; }));
}

void PendingHolds::Add(const std::shared_ptr<Call>& call, const std::string& job,
                       absl::Duration limit) {
  const absl::Time now = node_.loop.Now();
  Pending& hold = holds_.emplace_back(Pending{call, {}, now + limit});
  for (const auto& [id, tenant] : node_.roster.all()) {
    if (tenant.job == job) hold.unconfirmed.insert(id);
  }
  call->on_end = [this, ended = call.get()] {
    holds_.remove_if([&](const Pending& other) { return other.call.get() == ended; });
  };
  AnswerAll(now);
}

void PendingHolds::Left(absl::Time now, const TenantInfo& tenant) {
  for (Pending& hold : holds_) hold.unconfirmed.erase(tenant.id);
  AnswerAll(now);
}

void PendingHolds::Decided(absl::Time now, absl::Duration /*took*/) { AnswerAll(now); }

void PendingHolds::AnswerAll(absl::Time now) {
  holds_.remove_if([&](Pending& hold) { return TryAnswer(now, hold); });
}

bool PendingHolds::TryAnswer(absl::Time now, Pending& hold) {
  std::erase_if(hold.unconfirmed, [&](TenantId id) { return node_.Inspect(id).quiet; });
  if (hold.unconfirmed.empty()) {
    Router::Acknowledge(*hold.call, absl::OkStatus());
    return true;
  }
  const TenantInfo& late = *node_.roster.Find(*hold.unconfirmed.begin());
  if (!late.entitlement.held) {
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
}

}  // namespace weir
