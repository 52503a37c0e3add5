#include "scheduler/server/quotas.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "scheduler/server/log.h"

namespace weir {
namespace {

constexpr double kShareOfTime = 0.2;
constexpr absl::Duration kLogInterval = absl::Seconds(10);
constexpr absl::Duration kSweepInterval = absl::Minutes(1);

}  // namespace

void Quotas::SetLimits(const Limits& limits) {
  const MutexLock lock(mutex_);
  limits_ = limits;
}

void Quotas::SetCapacity(int capacity) {
  const MutexLock lock(mutex_);
  capacity_ = capacity;
}

absl::Status Quotas::MayTake(absl::Time now, uid_t user, bool admin, Stock stock) {
  const MutexLock lock(mutex_);
  Sweep(now);
  const int64_t own = accounts_[user].held[stock];
  if (stock == kUnsentBytes) {
    if (admin || own < kMostUnsentBytes) return absl::OkStatus();
    return RefuseLocked(now, user, "unread_replies", "has left 16 MiB of replies unread");
  }
  const char* name = stock == kConnections ? "connections" : "tenants";
  const int64_t free = capacity_ - held_[stock];
  // Nobody gets more than they leave, so it takes many users to fill the daemon; and the last
  // sixteenth is for admins.
  if (admin ? free > 0 : own < std::min<int64_t>(limits_.connections, free - capacity_ / 16)) {
    return absl::OkStatus();
  }
  return RefuseLocked(now, user, name, absl::StrCat("has reached the limit of ", own, " ", name));
}

void Quotas::Take(uid_t user, Stock stock, int64_t amount) {
  const MutexLock lock(mutex_);
  accounts_[user].held[stock] += amount;
  held_[stock] += amount;
}

Quotas::Allowance Quotas::AllowanceOf(Rate rate) const {
  const double calls = limits_.calls_per_second;
  const double messages = limits_.messages_per_second;
  // All of a user's processes may start together, and each calls twice: to check, and to join.
  const double start = std::max(2.0 * limits_.connections, calls);
  switch (rate) {
    case kConnects:
      return {calls, start, "connects"};
    case kCalls:
      return {calls, start, "calls"};
    case kFrames:
      return {messages, std::max(2 * messages, 16 * start), "messages"};
    default:
      return {kShareOfTime, 2, "time"};
  }
}

absl::Status Quotas::Spend(absl::Time now, uid_t user, Rate rate, double amount) {
  const MutexLock lock(mutex_);
  const auto [per_second, burst, name] = AllowanceOf(rate);
  Bucket& bucket = accounts_[user].buckets[rate];
  if (now > bucket.at) {
    const double refill = absl::ToDoubleSeconds(now - bucket.at) * per_second;
    bucket = {std::max(bucket.spent - refill, 0.0), now};
  }
  if (bucket.spent < burst) {
    bucket.spent += amount;
    return absl::OkStatus();
  }
  return RefuseLocked(
      now, user, name,
      rate >= kCallTime
          ? absl::StrCat("is over the limit of ", 100 * per_second, "% of its time")
          : absl::StrCat("is over the limit of ", per_second, " ", name, " a second"));
}

absl::Status Quotas::Refuse(absl::Time now, uid_t user, const char* limit, const std::string& why) {
  const MutexLock lock(mutex_);
  return RefuseLocked(now, user, limit, why);
}

absl::Status Quotas::RefuseLocked(absl::Time now, uid_t user, const char* limit,
                                  const std::string& why) {
  ++refusals_[limit];
  const std::string message = absl::StrCat("refused by the daemon: user ", user, " ", why);
  if (absl::Time& quiet_until = quiet_until_[limit]; now >= quiet_until) {
    quiet_until = now + kLogInterval;
    Log(message);
  }
  return absl::ResourceExhaustedError(message);
}

std::map<std::string, uint64_t> Quotas::refusals() const {
  const MutexLock lock(mutex_);
  return refusals_;
}

void Quotas::Sweep(absl::Time now) {
  if (now < swept_at_ + kSweepInterval) return;
  swept_at_ = now;
  std::erase_if(accounts_, [&](const auto& entry) {
    const auto rested = [&](const Bucket& bucket) { return bucket.at + kSweepInterval < now; };
    return entry.second.held == Account().held && std::ranges::all_of(entry.second.buckets, rested);
  });
}

}  // namespace weir
