// A libcuda.so.1 that lists one device and can make no context on it. BROKEN_INIT sets what cuInit
// returns (below zero, it aborts), BROKEN_VERSION the version, and BROKEN_MPS whether MPS is in
// use.

#include <cuda.h>

#include <cstdio>
#include <cstdlib>

namespace {

int Setting(const char* name, int otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::atoi(value) : otherwise;
}

CUresult Give(int* place, int value) {
  *place = value;
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuInit(unsigned) {
  std::puts("some drivers chatter on stdout");
  std::fflush(stdout);
  if (Setting("BROKEN_INIT", 0) < 0) std::abort();
  return static_cast<CUresult>(Setting("BROKEN_INIT", 0));
}

CUresult cuDriverGetVersion(int* version) {
  return Give(version, Setting("BROKEN_VERSION", 13000));
}

CUresult cuDeviceGetCount(int* count) { return Give(count, 1); }

CUresult cuDeviceGet(CUdevice* device, int ordinal) { return Give(device, ordinal); }

CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::snprintf(name, size, "Odd\033[2J\nGPU\xff");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  return Give(value, attribute == CU_DEVICE_ATTRIBUTE_MPS_ENABLED ? Setting("BROKEN_MPS", 0) : 1);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext*, CUdevice) { return CUDA_ERROR_OUT_OF_MEMORY; }
