// What the taps of both APIs share: the ring, the driver, and the choice of kernels. Any thread may
// call these, once Attach has succeeded.

#ifndef WEIR_INTERPOSER_PROFILE_RECORDER_H_
#define WEIR_INTERPOSER_PROFILE_RECORDER_H_

#include <pthread.h>

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "interposer/profile/abi.h"
#include "interposer/profile/records.h"
#include "interposer/profile/ring.h"

namespace weir::profile {

// False if there is no ring to write to.
bool Attach(const Host& host);

const Host& host();
Ring& ring();

// The name as the row shows it, or nothing if the filters leave the kernel out.
std::optional<std::string> Select(std::string_view symbol);

// For what has no name but its handle.
std::string HandleName(std::string_view what, const void* handle);

// For a launch that the driver has taken: counts it, and writes its row if it has a name and the
// limit allows. Returns the row's ticket.
std::optional<uint64_t> Report(Launch launch, const std::optional<std::string>& name);

// The one T of this process. A forked child gets a new one, since it has none of the parent's
// threads and may find any lock taken.
template <class T>
T& PerProcess() {
  static constinit std::atomic<T*> instance{nullptr};
  T* known = instance.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  auto fresh = std::make_unique<T>();
  if (!instance.compare_exchange_strong(known, fresh.get())) return *known;
  pthread_atfork(nullptr, nullptr, [] { instance.store(nullptr); });
  return *fresh.release();
}

// Marks this thread's calls as the profiler's own. They come back through the taps where weir is
// also an OpenCL layer, and must be neither logged nor scheduled.
class OwnCalls {
 public:
  OwnCalls() : before_(std::exchange(now_, true)) {}
  OwnCalls(const OwnCalls&) = delete;
  OwnCalls& operator=(const OwnCalls&) = delete;
  ~OwnCalls() { now_ = before_; }

  static bool Now() { return now_; }

 private:
  static inline constinit thread_local bool now_ = false;
  const bool before_;
};

// Calls the driver's function, which `found` remembers, or returns `missing` if it has none.
template <class Function, class Result, class... Args>
Result CallDriver(std::atomic<void*>& found, const char* name, Result missing, Args... args) {
  void* function = found.load(std::memory_order_acquire);
  if (function == nullptr) {
    function = host().find(name);
    if (function == nullptr) function = &found;
    found.store(function, std::memory_order_release);
  }
  const OwnCalls own;
  return function != &found ? reinterpret_cast<Function>(function)(args...) : missing;
}

}  // namespace weir::profile

// The driver's function as a callable.
#define WEIR_DRIVER(name, missing)                                                              \
  [](auto... arguments) {                                                                       \
    static constinit std::atomic<void*> found{nullptr};                                         \
    return ::weir::profile::CallDriver<decltype(&::name)>(found, #name, missing, arguments...); \
  }

#endif  // WEIR_INTERPOSER_PROFILE_RECORDER_H_
