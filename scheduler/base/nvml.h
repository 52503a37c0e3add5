// NVML's ABI, as far as it is used. No package that the build needs has its header, and the library
// is loaded only when it is first called.

#ifndef WEIR_SCHEDULER_BASE_NVML_H_
#define WEIR_SCHEDULER_BASE_NVML_H_

#include <dlfcn.h>

#include <string>

namespace weir::nvml {

enum Result : int {
  kSuccess = 0,
  kNotSupported = 3,
  kInsufficientSize = 7,
  kDriverNotLoaded = 9,
  kFunctionNotFound = 13,
};

using Handle = void*;

// Null on a machine without it.
inline void* Library() {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  return library;
}

template <typename... Arguments>
Result Call(const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<Result (*)(Arguments...)>(dlsym(Library(), name));
  return function != nullptr ? function(arguments...) : kFunctionNotFound;
}

inline std::string Describe(Result result) {
  const auto describe =
      reinterpret_cast<const char* (*)(Result)>(dlsym(Library(), "nvmlErrorString"));
  return describe != nullptr ? describe(result) : "";
}

}  // namespace weir::nvml

#endif  // WEIR_SCHEDULER_BASE_NVML_H_
