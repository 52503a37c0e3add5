// The ioctl hook, which shows Channels what the user-mode driver asks of NVIDIA's kernel driver.
// Every other call goes straight through.

#include <dlfcn.h>
#include <sys/ioctl.h>

#include <cstdarg>

#include "interposer/hook/guest.h"
#include "interposer/hook/lookup.h"
#include "interposer/nvidia/channels.h"

namespace weir::nvidia {
namespace {

WEIR_RUNS_EARLY Channels::Ioctl RealIoctl() {
  static void* real = nullptr;
  void* found = __atomic_load_n(&real, __ATOMIC_RELAXED);
  if (found == nullptr) {
    found = RealDlsym()(RTLD_NEXT, "ioctl");
    __atomic_store_n(&real, found, __ATOMIC_RELAXED);
  }
  return reinterpret_cast<Channels::Ioctl>(found);
}

// A forked child may inherit the table in the middle of a change, and its channels are not the
// child's. It starts again with an empty one.
int Watch(int descriptor, unsigned long request, void* argument) {
  if (Inert()) return RealIoctl()(descriptor, request, argument);
  return PerProcess<Channels>().Forward(RealIoctl(), descriptor, request, argument);
}

}  // namespace
}  // namespace weir::nvidia

extern "C" WEIR_RUNS_EARLY int ioctl(int descriptor, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (_IOC_TYPE(request) == weir::nvidia::kIoctlMagic && argument != nullptr) {
    return weir::nvidia::Watch(descriptor, request, argument);
  }
  return weir::nvidia::RealIoctl()(descriptor, request, argument);
}
