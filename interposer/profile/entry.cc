#include <cstring>

#include "interposer/hook/hook.h"
#include "interposer/profile/cuda_timer.h"
#include "interposer/profile/host.h"
#include "interposer/profile/recorder.h"
#include "interposer/profile/wrapper.h"

namespace weir {

// Also for this library's own hooks, on OpenCL extensions.
void* FindProfilerWrapper(const char* name) {
  void* wrapper = profile::FindCudaWrapper(name);
  return wrapper != nullptr ? wrapper : profile::FindOpenClWrapper(name);
}

extern "C" const profile::Profiler* weir_profile_tap_1(const profile::Host* host,
                                                       const char* abi_version) {
  static constexpr profile::Profiler kProfiler{FindProfilerWrapper, profile::CudaContextObserver};
  const bool matches = std::strcmp(abi_version, profile::kAbiVersion) == 0;
  return matches && profile::Attach(*host) ? &kProfiler : nullptr;
}

}  // namespace weir
