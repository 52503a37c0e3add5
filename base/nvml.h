// NVIDIA's management library, as far as it is used. No package that the build needs has its
// header, and it is loaded only when it is first called. Any call may block for seconds.

#ifndef WEIR_BASE_NVML_H_
#define WEIR_BASE_NVML_H_

#include <cstdint>
#include <string>
#include <vector>

namespace weir::nvml {

enum Result : int {
  kSuccess = 0,
  kNotSupported = 3,
  kInsufficientSize = 7,
  kDriverNotLoaded = 9,
  kFunctionNotFound = 13,
};

using Handle = void*;

bool IsInstalled();
// Null if there is no such function.
void* Find(const char* name);

template <typename... Arguments>
Result Call(const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<Result (*)(Arguments...)>(Find(name));
  return function != nullptr ? function(arguments...) : kFunctionNotFound;
}

std::string Describe(Result result);

// What a program can make a context on: a card, or each of its MIG instances.
struct Gpu {
  Handle handle = nullptr;
  // As tenants name it.
  std::string id;
  std::string name;
  // Zero if NVML will not say.
  uint64_t memory_bytes = 0;
};

// After nvmlInit. If some cannot be listed, `trouble` says why.
std::vector<Gpu> ListGpus(Result& trouble);

}  // namespace weir::nvml

#endif  // WEIR_BASE_NVML_H_
