// Makes a tap out of a function's name and type. A tap stands outside the scheduler's hook, so it
// logs what the program passed and what it got. An API supplies a struct with
//
//   template <Name kName, class Next, class... Args> static auto Run(const Next& next, Args...);
//   static void Explain(LoggedCall& call, Result result, Args...);
//
// and, for functions that return a pointer, one that makes sure of getting the error code:
//
//   static void Prepare(int& spare, Args&... args);

#ifndef WEIR_INTERPOSER_PROFILE_TAP_H_
#define WEIR_INTERPOSER_PROFILE_TAP_H_

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "interposer/profile/call_log.h"
#include "interposer/profile/recorder.h"

namespace weir::profile {

// A function's name as a template argument.
template <size_t kSize>
struct Name {
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr Name(const char (&name)[kSize]) { std::ranges::copy(name, text); }

  constexpr std::string_view view() const { return {text, kSize - 1}; }
  constexpr bool Starts(std::string_view part) const { return view().starts_with(part); }
  constexpr bool Has(std::string_view part) const { return view().find(part) != view().npos; }

  char text[kSize]{};
};

// Gives a variable a value for one scope.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, T value) : variable_(variable), before_(std::exchange(variable, value)) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { variable_ = before_; }

 private:
  T& variable_;
  const T before_;
};

// The rest of a call's way: through the scheduler, to the driver.
template <class Result, class... Args>
struct Next {
  using Real = Result (*)(Args...);

  Result operator()(Args... args) const { return schedule(args..., real); }

  // The same, with `inner(real, args...)` between the two. Timing belongs there: it must start
  // behind the scheduler's gate, or a hold would count as device time.
  template <class Inner>
  Result Through(const Inner& inner, Args... args) const {
    static constinit thread_local std::pair<const Inner*, void*> current{};
    const Scoped scoped(current, {&inner, real});
    const Real relay = [](Args... passed) {
      return (*current.first)(reinterpret_cast<Real>(current.second), passed...);
    };
    return schedule(args..., reinterpret_cast<void*>(relay));
  }

  Result (*schedule)(Args..., void*);
  void* real;
};

// The tap that this thread is in. A call may arrive twice: by preload, and as a layer.
inline constinit thread_local const char* current_tap = nullptr;

template <class Taps, Name kName, class Function>
struct Tap;

template <class Taps, Name kName, class Result, class... Args>
struct Tap<Taps, kName, Result (*)(Args...)> {
  static Result Run(Result (*schedule)(Args..., void*), void* real, Args... args) {
    if (OwnCalls::Now()) return reinterpret_cast<Result (*)(Args...)>(real)(args...);
    const Next<Result, Args...> next{schedule, real};
    if (current_tap == kName.text) return next(args...);
    const Scoped<const char*> scoped(current_tap, kName.text);
    if (!ring().settings().calls || !ring().open()) return Taps::template Run<kName>(next, args...);

    const std::array<Value, sizeof...(Args)> values{Value(args)...};
    LoggedCall call{kName.view(), values, std::chrono::steady_clock::now()};
    if constexpr (std::is_void_v<Result>) {
      Taps::template Run<kName>(next, args...);
      Log(call);
    } else {
      int spare = 0;
      if constexpr (std::is_pointer_v<Result>) Taps::Prepare(spare, args...);
      const Result result = Taps::template Run<kName>(next, args...);
      Taps::Explain(call, result, args...);
      Log(call);
      return result;
    }
  }
};

struct TapRow {
  std::string_view name;
  void* tap;
};

#define WEIR_TAP(taps, name, type) {#name, reinterpret_cast<void*>(&Tap<taps, #name, type>::Run)},

inline void* TapIn(std::span<const TapRow> rows, std::string_view name) {
  const auto row = std::ranges::find(rows, name, &TapRow::name);
  return row != rows.end() ? row->tap : nullptr;
}

void* FindCudaTap(std::string_view name);
void* FindOpenClTap(std::string_view name);

}  // namespace weir::profile

#endif  // WEIR_INTERPOSER_PROFILE_TAP_H_
