#ifndef WEIR_INTERPOSER_BASE_BELL_H_
#define WEIR_INTERPOSER_BASE_BELL_H_

#include <atomic>

#include "absl/time/time.h"

namespace weir {

// Wakes one sleeping thread. It takes no lock and no descriptor, so any thread may ring it while
// holding anything. A ring that nobody waits for is kept for the next wait.
class Bell {
 public:
  void Ring();

  // Returns once rung, at `deadline` by Now(), or now and then for no reason.
  void WaitUntil(absl::Time deadline);

 private:
  enum State : int { kQuiet, kRung, kAwaited };
  std::atomic<int> state_{kQuiet};
};

}  // namespace weir

#endif  // WEIR_INTERPOSER_BASE_BELL_H_
