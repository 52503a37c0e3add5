#ifndef WEIR_BASE_WAKEUP_H_
#define WEIR_BASE_WAKEUP_H_

#include <atomic>

#include "absl/time/time.h"

namespace weir {

// Wakes one sleeping thread. It takes no lock and no descriptor, so any thread may signal it while
// holding anything. A signal that nobody waits for is kept for the next wait.
class Wakeup {
 public:
  void Signal();

  // Returns once signalled, at `deadline` by MonotonicNow(), or now and then for no reason.
  void WaitUntil(absl::Time deadline);

 private:
  enum State : int { kQuiet, kSignalled, kAwaited };
  std::atomic<int> state_{kQuiet};
};

}  // namespace weir

#endif  // WEIR_BASE_WAKEUP_H_
