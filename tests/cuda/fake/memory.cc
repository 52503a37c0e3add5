// Allocations. Addresses are unified: a device's pointer to host memory is the host's.

#include <sys/mman.h>

#include <algorithm>

#include "tests/cuda/fake/state.h"

namespace weir::fake {
namespace {

constexpr size_t kDeviceBytes = size_t{16} << 30;
constexpr size_t kGranularity = 2 << 20;

char* Reserve(size_t size) {
  Require(size > 0);
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Require(address != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  return static_cast<char*>(address);
}

// Only the pages that are touched take host memory. It is freed under DriverLock.
std::shared_ptr<char> Storage(size_t size, Device* device) {
  Require(device == nullptr || size <= kDeviceBytes - device->bytes_used, CUDA_ERROR_OUT_OF_MEMORY);
  char* address = Reserve(size);
  if (device != nullptr) device->bytes_used += size;
  return {address, [size, device](char* freed) {
            munmap(freed, size);
            if (device != nullptr) device->bytes_used -= size;
          }};
}

CUdeviceptr Allocate(const std::shared_ptr<Context>& context, size_t size, Device* device) {
  const auto storage = Storage(size, device);
  const auto address = reinterpret_cast<CUdeviceptr>(storage.get());
  state().memory[address] = {context, size, storage};
  return address;
}

size_t BytesPerChannel(CUarray_format format) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
      return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
      return 2;
    default:
      return 4;
  }
}

// Like the real calls, it waits for the device.
void Free(CUdeviceptr address, CUresult unknown) {
  UnsafeDuringCapture();
  const auto found = state().memory.find(address);
  Require(found != state().memory.end() && found->second.context != nullptr, unknown);
  Drain(*std::shared_ptr(found->second.context));
  state().memory.erase(address);
}

}  // namespace

CUdeviceptr AllocateOnDevice(const std::shared_ptr<Context>& context, size_t size) {
  return Allocate(context, size, &DeviceAt(context->device));
}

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

CUresult cuDeviceTotalMem(size_t* total, CUdevice device) {
  return Api([&] {
    DeviceAt(device);
    *total = kDeviceBytes;
  });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return Api([&] {
    *free = kDeviceBytes - DeviceAt(CurrentContext()->device).bytes_used;
    *total = kDeviceBytes;
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return Api([&] {
    UnsafeDuringCapture();
    *address = AllocateOnDevice(CurrentContext(), size);
  });
}

CUresult cuMemAllocPitch(CUdeviceptr* address, size_t* pitch, size_t width, size_t height,
                         unsigned) {
  *pitch = (width + 511) / 512 * 512;
  return cuMemAlloc(address, *pitch * height);
}

// Managed memory may exceed the device's.
CUresult cuMemAllocManaged(CUdeviceptr* address, size_t size, unsigned) {
  return Api([&] {
    UnsafeDuringCapture();
    *address = Allocate(CurrentContext(), size, nullptr);
  });
}

CUresult cuMemHostAlloc(void** address, size_t size, unsigned) {
  return cuMemAllocManaged(reinterpret_cast<CUdeviceptr*>(address), size, 0);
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

CUresult cuArray3DCreate(CUarray* handle, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  return Api([&] {
    const auto context = CurrentContext();
    UnsafeDuringCapture();
    const size_t pitch = shape->Width * shape->NumChannels * BytesPerChannel(shape->Format);
    const size_t rows = std::max<size_t>(shape->Height, 1) * std::max<size_t>(shape->Depth, 1);
    *handle = state().arrays.Add(
        std::make_shared<Array>(context, pitch, Storage(pitch * rows, &DeviceAt(context->device))));
  });
}

CUresult cuArrayCreate(CUarray* handle, const CUDA_ARRAY_DESCRIPTOR* flat) {
  const CUDA_ARRAY3D_DESCRIPTOR shape{flat->Width,  flat->Height,      0,
                                      flat->Format, flat->NumChannels, 0};
  return cuArray3DCreate(handle, &shape);
}

CUresult cuArrayDestroy(CUarray handle) {
  return Api([&] { Drain(*state().arrays.Take(handle)->context); });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size,
                     const CUmemAllocationProp* kind, unsigned long long) {
  return Api([&] {
    Require(size % kGranularity == 0);
    const bool on_device = kind->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    const auto storage = Storage(size, on_device ? &DeviceAt(kind->location.id) : nullptr);
    *handle =
        reinterpret_cast<uintptr_t>(state().physical.Add(std::make_shared<Physical>(storage)));
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return Api([&] { state().physical.Take(reinterpret_cast<Physical*>(handle)); });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t, CUdeviceptr,
                             unsigned long long) {
  return Api([&] { *address = reinterpret_cast<CUdeviceptr>(Reserve(size)); });
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
  return Api([&] { Require(munmap(reinterpret_cast<void*>(address), size) == 0); });
}

// A mapping keeps its memory charged. Two mappings of one handle do not share their contents.
CUresult cuMemMap(CUdeviceptr address, size_t size, size_t, CUmemGenericAllocationHandle handle,
                  unsigned long long) {
  return Api([&] {
    Require(!IsMapped(address, 1));
    const auto physical = state().physical[reinterpret_cast<Physical*>(handle)];
    state().memory[address] = {nullptr, size, physical->storage};
  });
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  return Api([&] {
    auto& memory = state().memory;
    Require(memory.contains(address));
    memory.erase(memory.find(address), memory.lower_bound(address + size));
  });
}

}  // extern "C"
}  // namespace weir::fake
