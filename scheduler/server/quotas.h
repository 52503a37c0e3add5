// How much of the daemon each user may take. Admins are not charged. Any thread may call it.

#ifndef WEIR_SCHEDULER_SERVER_QUOTAS_H_
#define WEIR_SCHEDULER_SERVER_QUOTAS_H_

#include <sys/types.h>

#include <array>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/mutex.h"
#include "scheduler/config/config.h"

namespace weir {

class Quotas {
 public:
  // What is held until it is given back.
  enum Stock { kConnections, kTenants, kUnsentBytes, kStocks };
  // What is spent, and refills. Time is in seconds of the daemon's processor.
  enum Rate { kConnects, kCalls, kFrames, kCallTime, kReportTime, kRates };

  static constexpr int64_t kMostUnsentBytes = 16 << 20;

  void SetLimits(const Limits& limits);
  // The connections, and the tenants, that the daemon has descriptors for.
  void SetCapacity(int capacity);

  // An admin is refused only where the daemon itself is full.
  absl::Status MayTake(absl::Time now, uid_t user, bool admin, Stock stock);
  // A negative amount gives back.
  void Take(uid_t user, Stock stock, int64_t amount);

  // Fails, and spends nothing, if nothing is left.
  absl::Status Spend(absl::Time now, uid_t user, Rate rate, double amount);

  // Counts a refusal, logs one of each limit every ten seconds, and returns it.
  absl::Status Refuse(absl::Time now, uid_t user, const char* limit, const std::string& why);
  std::map<std::string, uint64_t> refusals() const;

 private:
  struct Bucket {
    double spent = 0;
    absl::Time at = absl::UnixEpoch();
  };
  struct Account {
    std::array<int64_t, kStocks> held{};
    std::array<Bucket, kRates> buckets;
  };
  struct Allowance {
    double per_second;
    double burst;
    const char* name;
  };

  Allowance AllowanceOf(Rate rate) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status RefuseLocked(absl::Time now, uid_t user, const char* limit, const std::string& why)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Forgets users who hold nothing, and whose buckets have had time to fill.
  void Sweep(absl::Time now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable Mutex mutex_;
  Limits limits_ ABSL_GUARDED_BY(mutex_);
  int capacity_ ABSL_GUARDED_BY(mutex_) = 1 << 20;
  std::map<uid_t, Account> accounts_ ABSL_GUARDED_BY(mutex_);
  std::array<int64_t, kStocks> held_ ABSL_GUARDED_BY(mutex_){};
  absl::Time swept_at_ ABSL_GUARDED_BY(mutex_) = absl::UnixEpoch();
  std::map<std::string, uint64_t> refusals_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, absl::Time> quiet_until_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_QUOTAS_H_
