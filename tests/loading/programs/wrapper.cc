// Another tool's preload library. It wraps two driver functions and two that only look like them,
// finds the next of each with RTLD_NEXT on every call, and counts the calls. Built twice.

#include <cuda.h>
#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <cstring>

namespace {

std::atomic<int> inits;
std::atomic<int> launches;

const struct Summary {
  ~Summary() {
    Dl_info library{};
    if (inits == 0 || dladdr(this, &library) == 0) return;
    std::printf("%s saw %d inits, %d launches\n", basename(library.dli_fname), inits.load(),
                launches.load());
  }
} kSummary;

// The number of libraries from this one on that define the name.
int CountFromHere(const char* name) {
  const auto next = reinterpret_cast<int (*)()>(dlsym(RTLD_NEXT, name));
  return next != nullptr ? next() + 1 : 1;
}

}  // namespace

extern "C" {

int cuLaunchKernelLookalike() { return CountFromHere("cuLaunchKernelLookalike"); }
int clLookalike() { return CountFromHere("clLookalike"); }

CUresult cuInit(unsigned flags) {
  ++inits;
  const auto next = reinterpret_cast<decltype(&cuInit)>(dlsym(RTLD_NEXT, "cuInit"));
  return next != nullptr ? next(flags) : CUDA_ERROR_STUB_LIBRARY;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned x, unsigned y, unsigned z, unsigned shared, CUstream stream,
                        void** arguments, void** extra) {
  ++launches;
  const auto next = reinterpret_cast<decltype(&cuLaunchKernel)>(dlsym(RTLD_NEXT, "cuLaunchKernel"));
  if (next == nullptr) return CUDA_ERROR_STUB_LIBRARY;
  return next(function, grid_x, grid_y, grid_z, x, y, z, shared, stream, arguments, extra);
}

}  // extern "C"
