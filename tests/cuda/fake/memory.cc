// Allocations. Addresses are unified: a device's pointer to host memory is the host's.

#include <cstdlib>

#include "tests/cuda/fake/state.h"

namespace weir::fake {
namespace {

CUdeviceptr Allocate(size_t size) {
  const auto context = CurrentContext();
  UnsafeDuringCapture();
  Require(size > 0);
  const std::shared_ptr<void> storage(std::calloc(size, 1), std::free);
  Require(storage != nullptr, CUDA_ERROR_OUT_OF_MEMORY);
  const auto address = reinterpret_cast<CUdeviceptr>(storage.get());
  state().memory[address] = {context, size, storage};
  return address;
}

// Like the real calls, it waits for the device.
void Free(CUdeviceptr address, CUresult unknown) {
  UnsafeDuringCapture();
  const auto found = state().memory.find(address);
  Require(found != state().memory.end(), unknown);
  Drain(*std::shared_ptr(found->second.context));
  state().memory.erase(address);
}

}  // namespace

bool IsMapped(CUdeviceptr address, size_t size) {
  auto found = state().memory.upper_bound(address);
  if (found == state().memory.begin()) return false;
  --found;
  return address + size <= found->first + found->second.size;
}

char* Mapped(CUdeviceptr address, size_t size) {
  Require(address != 0);
  if (!IsMapped(address, size)) Undefined("memory that is not mapped", CUDA_ERROR_INVALID_VALUE);
  return reinterpret_cast<char*>(address);
}

extern "C" {

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return Api([&] { *address = Allocate(size); });
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t size, unsigned) {
  return cuMemAlloc(address, size);
}

CUresult cuMemHostAlloc(void** address, size_t size, unsigned) {
  return Api([&] { *address = reinterpret_cast<void*>(Allocate(size)); });
}

CUresult cuMemFree(CUdeviceptr address) {
  return Api([&] { Free(address, CUDA_ERROR_INVALID_VALUE); });
}

CUresult cuMemFreeHost(void* address) { return cuMemFree(reinterpret_cast<CUdeviceptr>(address)); }

CUresult cuMemHostRegister(void* host, size_t size, unsigned) {
  return Api([&] {
    const auto context = CurrentContext();
    const auto address = reinterpret_cast<CUdeviceptr>(host);
    UnsafeDuringCapture();
    Require(address != 0 && size > 0);
    const auto next = state().memory.lower_bound(address);
    Require(
        !IsMapped(address, 1) && (next == state().memory.end() || next->first >= address + size),
        CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    state().memory[address] = {context, size, nullptr};
  });
}

CUresult cuMemHostUnregister(void* host) {
  return Api(
      [&] { Free(reinterpret_cast<CUdeviceptr>(host), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED); });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned flags) {
  return Api([&] {
    CurrentContext();
    Require(flags == 0 && IsMapped(reinterpret_cast<CUdeviceptr>(host), 1));
    *address = reinterpret_cast<CUdeviceptr>(host);
  });
}

CUresult cuArrayCreate(CUarray* handle, const CUDA_ARRAY_DESCRIPTOR* shape) {
  return Api([&] {
    UnsafeDuringCapture();
    Require(shape->Format == CU_AD_FORMAT_UNSIGNED_INT8, CUDA_ERROR_NOT_SUPPORTED);
    const size_t pitch = shape->Width * shape->NumChannels;
    *handle = state().arrays.Add(std::make_shared<Array>(
        CurrentContext(), pitch, std::vector<char>(pitch * std::max<size_t>(shape->Height, 1))));
  });
}

}  // extern "C"
}  // namespace weir::fake
