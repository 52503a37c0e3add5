#include "scheduler/server/node/dispatcher.h"

#include "proto/codec.h"

namespace weir {
namespace {

constexpr size_t kDecisionsKept = 1 << 16;

}  // namespace

Dispatcher::Dispatcher(Loop& loop, const Observers& observers)
    : loop_(loop), observers_(observers), timer_(loop, [this] { Decide(); }) {}

void Dispatcher::Decide() {
  const absl::Time now = loop_.Now();
  while (core_.next_wake() <= now) {
    const absl::Time began = loop_.Now();
    const auto [deliveries, restated] = core_.AdvanceOne(now);
    const absl::Duration took = loop_.Now() - began;
    for (const Delivery& delivery : deliveries) Send(delivery.tenant, delivery.grant);

    decision_times_.push_back(absl::ToInt64Nanoseconds(std::min(took, absl::Seconds(1))));
    if (decision_times_.size() > kDecisionsKept) decision_times_.pop_front();
    for (const TenantId id : restated) observers_.Notify(&Observer::Restated, id);
    observers_.Notify(&Observer::Decided, now, took);
  }
  timer_.WakeOnlyBy(now, core_.next_wake());
}

void Dispatcher::Send(TenantId id, Grant grant) {
  grant.prompt |= prompt_wishes_ > 0;
  calls_.at(id)->SendNewest(Encode(grant));
}

void Dispatcher::WantPromptReports(bool wanted) {
  prompt_wishes_ += wanted ? 1 : -1;
  if (prompt_wishes_ != (wanted ? 1 : 0)) return;
  for (const auto& [id, call] : calls_) Send(id, core_.Inspect(id).grant);
}

}  // namespace weir
