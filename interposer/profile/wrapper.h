// Makes the profiler's wrapper for a row. A wrapper stands outside the scheduler's hook, so it logs
// what the program passed and what it got. An API supplies a struct whose functions are overloaded
// on the row's shape:
//
//   static Result Run(Shape, const Next& next, Args...);  // Makes the call, through `next`.
//   static void Explain(Shape, LoggedCall& call, Result result, Args...);
//
// and, for functions that return a pointer, one that makes sure of getting the error code:
//
//   static void Prepare(int& spare, Args&... args);

#ifndef WEIR_INTERPOSER_PROFILE_WRAPPER_H_
#define WEIR_INTERPOSER_PROFILE_WRAPPER_H_

#include <algorithm>
#include <array>
#include <chrono>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include "interposer/profile/call_log.h"
#include "interposer/profile/recorder.h"

namespace weir::profile {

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

// The name of the row whose wrapper this thread is in. A call may arrive twice: by preload, and as
// a layer.
inline constinit thread_local const char* const* current_row = nullptr;

template <class Api, class Row, class Function = typename Row::Function>
struct Wrapper;

template <class Api, class Row, class Result, class... Args>
struct Wrapper<Api, Row, Result (*)(Args...)> {
  static Result Run(Result (*schedule)(Args..., void*), void* real, Args... args) {
    constexpr typename Row::Shape kShape{};
    const Next<Result, Args...> next{schedule, real};
    if (current_row == &Row::kName) return next(args...);
    const Scoped scoped(current_row, &Row::kName);
    if (!ring().settings().calls || !ring().open()) return Api::Run(kShape, next, args...);

    const std::array<Value, sizeof...(Args)> values{Value(args)...};
    LoggedCall call{Row::kName, values, std::chrono::steady_clock::now()};
    if constexpr (std::is_void_v<Result>) {
      Api::Run(kShape, next, args...);
      Log(call);
    } else {
      int spare = 0;
      if constexpr (std::is_pointer_v<Result>) Api::Prepare(spare, args...);
      const Result result = Api::Run(kShape, next, args...);
      Api::Explain(kShape, call, result, args...);
      Log(call);
      return result;
    }
  }
};

struct NamedWrapper {
  std::string_view name;
  void* wrapper;
};

// A NamedWrapper for the row that WEIR_ROW has declared in namespace `scope`.
#define WEIR_WRAPPER(api, scope, symbol) \
  {#symbol, reinterpret_cast<void*>(&Wrapper<api, scope::row_##symbol>::Run)},

inline void* FindIn(std::span<const NamedWrapper> wrappers, std::string_view name) {
  const auto found = std::ranges::find(wrappers, name, &NamedWrapper::name);
  return found != wrappers.end() ? found->wrapper : nullptr;
}

void* FindCudaWrapper(std::string_view name);
void* FindOpenClWrapper(std::string_view name);

}  // namespace weir::profile

#endif  // WEIR_INTERPOSER_PROFILE_WRAPPER_H_
