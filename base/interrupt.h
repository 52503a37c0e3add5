#ifndef WEIR_BASE_INTERRUPT_H_
#define WEIR_BASE_INTERRUPT_H_

#include <atomic>
#include <csignal>

namespace weir {

// From now on a signal to end only sets the flag, so that the command can finish its output.
// Under nohup, SIGHUP stays ignored.
inline const std::atomic<bool>& CatchInterrupts() {
  static std::atomic<bool> interrupted = false;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    const auto before = std::signal(number, [](int) { interrupted = true; });
    if (number == SIGHUP && before == SIG_IGN) std::signal(number, SIG_IGN);
  }
  return interrupted;
}

}  // namespace weir

#endif  // WEIR_BASE_INTERRUPT_H_
