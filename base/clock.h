#ifndef WEIR_BASE_CLOCK_H_
#define WEIR_BASE_CLOCK_H_

#include <ctime>

#include "absl/time/time.h"

namespace weir {

// CLOCK_MONOTONIC, counted from the epoch. Setting the date never ends or extends a lease.
inline absl::Time MonotonicNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return absl::UnixEpoch() + absl::DurationFromTimespec(now);
}

// The processor time that this thread has used.
inline absl::Duration ThreadTime() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return absl::DurationFromTimespec(used);
}

}  // namespace weir

#endif  // WEIR_BASE_CLOCK_H_
