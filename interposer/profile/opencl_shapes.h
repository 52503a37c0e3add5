// The shapes of the OpenCL rows that exist only for the profiler. They pass the call on as it is.

#ifndef WEIR_INTERPOSER_PROFILE_OPENCL_SHAPES_H_
#define WEIR_INTERPOSER_PROFILE_OPENCL_SHAPES_H_

#include "interposer/hook/hook.h"
#include "interposer/opencl/shapes.h"

namespace weir::opencl {

template <class Base>
struct Forwarding : Base {
  template <class Real, class... Args>
  static auto Call(Real real, Args... args) {
    // The call may run a callback of the program's.
    const InsideHook outside(false);
    return real(args...);
  }
};

using Forwards = Forwarding<Shape>;
using ForwardsQuery = Forwarding<Queries>;
struct QueriesEventTimes : ForwardsQuery {};

}  // namespace weir::opencl

#endif  // WEIR_INTERPOSER_PROFILE_OPENCL_SHAPES_H_
