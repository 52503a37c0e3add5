// What the wrappers of both APIs share: the ring, the driver, and the choice of kernels. Any thread
// may call these, once Attach has succeeded.

#ifndef WEIR_INTERPOSER_PROFILE_RECORDER_H_
#define WEIR_INTERPOSER_PROFILE_RECORDER_H_

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "interposer/profile/host.h"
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
// limit allows. Returns the row's ticket, which its Outcome must carry.
std::optional<uint64_t> Report(Launch launch, const std::optional<std::string>& name);

// Gives a variable a value for one scope.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, std::type_identity_t<T> value)
      : variable_(variable), before_(std::exchange(variable, value)) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { variable_ = before_; }

 private:
  T& variable_;
  const T before_;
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
  // The call comes back to weir where that is also an OpenCL layer.
  const Scoped inside(host().inside_hook(), true);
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
