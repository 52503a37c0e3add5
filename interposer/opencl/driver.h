// The OpenCL functions that weir calls on its own account. Any thread may, inside an InsideHook.

#ifndef WEIR_INTERPOSER_OPENCL_DRIVER_H_
#define WEIR_INTERPOSER_OPENCL_DRIVER_H_

#include <optional>

#include "interposer/opencl/api.h"

namespace weir::opencl {

// What lies beneath the layer, or else the loader's functions. One table serves every platform,
// because a loader dispatches on the object.
const cl_icd_dispatch& Driver();

void SetLayerTarget(const cl_icd_dispatch* target);

// A fixed-size answer of a clGet*Info function. Nothing if the object or the name is invalid.
template <class T, class Getter, class Object>
std::optional<T> Query(Getter getter, Object object, cl_uint name) {
  T value{};
  if (getter(object, name, sizeof value, &value, nullptr) != CL_SUCCESS) return std::nullopt;
  return value;
}

}  // namespace weir::opencl

#endif  // WEIR_INTERPOSER_OPENCL_DRIVER_H_
