#ifndef WEIR_INTERPOSER_BASE_CLOCK_H_
#define WEIR_INTERPOSER_BASE_CLOCK_H_

#include <ctime>

#include "absl/time/time.h"

namespace weir {

// The monotonic clock, so that setting the date never ends or extends a lease.
inline absl::Time Now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return absl::UnixEpoch() + absl::DurationFromTimespec(now);
}

}  // namespace weir

#endif  // WEIR_INTERPOSER_BASE_CLOCK_H_
