#include "interposer/hook/hook.h"
#include "interposer/profile/abi.h"
#include "interposer/profile/recorder.h"
#include "interposer/profile/tap.h"

namespace weir {

// Also for this library's own hooks, on OpenCL extensions.
void* FindTap(const char* name) {
  return name[1] == 'u' ? profile::FindCudaTap(name) : profile::FindOpenClTap(name);
}

extern "C" void* weir_profile_tap_1(const profile::Host* host, const char* name) {
  return profile::Attach(*host) ? FindTap(name) : nullptr;
}

}  // namespace weir
