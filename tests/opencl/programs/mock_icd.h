// What a program can ask the mock driver, through clMockCountWEIR.

#ifndef WEIR_TESTS_OPENCL_PROGRAMS_MOCK_ICD_H_
#define WEIR_TESTS_OPENCL_PROGRAMS_MOCK_ICD_H_

#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

#include "interposer/opencl/api.h"

namespace weir::test {

enum class Count {
  // Unset user events that a command waits on.
  kClosedGates,
  // Releases of a buffer while a launch that uses it is behind such an event.
  kUndefinedReleases,
  kLiveBuffers,
  // Enqueue calls whose plain arguments were all Marked.
  kMarkedCalls,
};

int64_t clMockCountWEIR(Count what);

// The layout that nearly every enqueue call has: a queue, plain arguments, a wait list, an event,
// and for a map an error code.
template <class Function>
struct Layout {
  static constexpr bool kRegular = false;
};

template <class Result, class... Args>
struct Layout<Result (*)(cl_command_queue, Args...)> {
  using Tuple = std::tuple<cl_command_queue, Args...>;
  static constexpr size_t kEvent = sizeof...(Args) - (std::is_pointer_v<Result> ? 1 : 0);
  static constexpr bool kRegular = kEvent >= 3 && (std::is_same_v<Args, cl_event*> || ...);

  // Gives each plain argument a value of its own.
  static Tuple Marked(Tuple args) {
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      (Mark(std::get<kIndex + 1>(args), 0x100 * (kIndex + 1)), ...);
    }(std::make_index_sequence<kEvent - 3>());
    return args;
  }

 private:
  template <class T>
  static void Mark(T& argument, uintptr_t mark) {
    if constexpr (std::is_pointer_v<T>) {
      argument = reinterpret_cast<T>(mark);
    } else {
      argument = static_cast<T>(mark);
    }
  }
};

}  // namespace weir::test

#endif  // WEIR_TESTS_OPENCL_PROGRAMS_MOCK_ICD_H_
