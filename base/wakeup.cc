#include "base/wakeup.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace weir {

void Wakeup::Signal() {
  if (state_.exchange(kSignalled) == kAwaited) syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
}

void Wakeup::WaitUntil(absl::Time deadline) {
  int quiet = kQuiet;
  if (state_.compare_exchange_strong(quiet, kAwaited)) {
    const timespec until = absl::ToTimespec(deadline - absl::UnixEpoch());
    syscall(SYS_futex, &state_, FUTEX_WAIT_BITSET_PRIVATE, kAwaited,
            deadline == absl::InfiniteFuture() ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
  }
  state_.exchange(kQuiet);
}

}  // namespace weir
