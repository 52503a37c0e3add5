#ifndef WEIR_INTERPOSER_PROFILE_FORWARDS_H_
#define WEIR_INTERPOSER_PROFILE_FORWARDS_H_

#include "interposer/hook/hook.h"
#include "interposer/opencl/api.h"

namespace weir::profile::opencl {

// The shape of a row that exists only to be tapped.
struct Forwards {
  static constexpr cl_int kNoDriver = CL_PLATFORM_NOT_FOUND_KHR;

  template <class Real, class... Args>
  static auto Call(Real real, Args... args) {
    // The call may run a callback of the program's.
    const InsideHook outside(false);
    return real(args...);
  }
};

}  // namespace weir::profile::opencl

#endif  // WEIR_INTERPOSER_PROFILE_FORWARDS_H_
