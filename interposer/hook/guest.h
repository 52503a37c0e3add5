// The interposer's manners as a guest in someone else's process. Any thread may call these.
//
// Nothing in the interposer has a constructor that runs at load, or a destructor that runs at exit:
// the host may use the device from its own constructors and exit handlers.

#ifndef WEIR_INTERPOSER_HOOK_GUEST_H_
#define WEIR_INTERPOSER_HOOK_GUEST_H_

#include <sys/types.h>

#include <atomic>
#include <functional>

namespace weir {

namespace process {

enum class Mode { kUnknown, kActive, kInert };
inline constinit std::atomic<Mode> mode{Mode::kUnknown};
[[gnu::cold]] Mode SettleMode();

}  // namespace process

// True when hooks must only forward: under WEIR_DISABLE=1, in a setuid program, in a child forked
// after the process joined (it has none of weir's threads, and any lock may be taken), and once the
// process exits.
inline bool Inert() {
  using process::Mode;
  const Mode now = process::mode.load(std::memory_order_relaxed);
  return now != Mode::kActive && (now == Mode::kInert || process::SettleMode() == Mode::kInert);
}
void BecomeInert();

// Starts a detached thread that takes none of the host's signals. False if it cannot.
bool StartThread(const char* name, std::function<void()> body);

// The kernel's id of this thread. glibc has gettid only since 2.30.
pid_t ThreadId();

// The one T of the process, made on first use and never destroyed.
template <class T>
T& Single() {
  static T* const instance = new T;
  return *instance;
}

}  // namespace weir

#endif  // WEIR_INTERPOSER_HOOK_GUEST_H_
