// The OpenCL functions that weir calls on its own account. Any thread may, inside an InsideHook.

#ifndef WEIR_INTERPOSER_OPENCL_DRIVER_H_
#define WEIR_INTERPOSER_OPENCL_DRIVER_H_

#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "interposer/opencl/api.h"

namespace weir::opencl {

// What lies beneath the layer, or else the loader's functions. One table serves every platform,
// because a loader dispatches on the object.
const cl_icd_dispatch& Driver();

void SetLayerTarget(const cl_icd_dispatch* target);

// A fixed-size answer of a clGet*Info function. Nothing if the object or the name is invalid.
template <class T, class Getter, class... Keys>
std::optional<T> Query(Getter getter, Keys... keys) {
  T value{};
  if (getter(keys..., sizeof value, &value, nullptr) != CL_SUCCESS) return std::nullopt;
  return value;
}

// The same for text, which is then empty.
template <class Getter, class... Keys>
std::string QueryText(Getter getter, Keys... keys) {
  size_t size = 0;
  if (getter(keys..., size_t{0}, nullptr, &size) != CL_SUCCESS) return "";
  std::vector<char> text(size + 1);
  getter(keys..., size, text.data(), nullptr);
  return text.data();
}

// Gives an answer as a clGet*Info function does.
inline cl_int Answer(const void* answer, size_t answer_size, size_t size, void* value,
                     size_t* size_out) {
  if (value != nullptr && size < answer_size) return CL_INVALID_VALUE;
  if (value != nullptr && answer_size > 0) std::memcpy(value, answer, answer_size);
  if (size_out != nullptr) *size_out = answer_size;
  return CL_SUCCESS;
}

}  // namespace weir::opencl

#endif  // WEIR_INTERPOSER_OPENCL_DRIVER_H_
