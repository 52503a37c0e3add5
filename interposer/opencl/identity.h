// What weir calls an OpenCL device, and which device WEIR_DEVICE leaves visible. These run on the
// program's threads.

#ifndef WEIR_INTERPOSER_OPENCL_IDENTITY_H_
#define WEIR_INTERPOSER_OPENCL_IDENTITY_H_

#include <optional>
#include <string>

#include "interposer/opencl/api.h"

namespace weir::opencl {

// A sub-device has its root device's.
struct Identity {
  // `GPU-<uuid>` as under CUDA, or `<platform>/<device>/<index>` where the driver reports no UUID.
  std::string id;
  std::string name;
  cl_ulong memory_bytes = 0;
  // Among its platform's devices.
  int index = 0;
  bool is_cpu = false;
  // A gate needs OpenCL 1.2.
  bool takes_gates = false;
};

Identity Identify(cl_device_id device);

struct PlatformDevice {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;

  // Whether the program finds the device when it asks for this type.
  bool Is(cl_device_type type) const;
};

// Nothing if WEIR_DEVICE is unset. Null members if it names no device.
std::optional<PlatformDevice> ChosenDevice();

}  // namespace weir::opencl

#endif  // WEIR_INTERPOSER_OPENCL_IDENTITY_H_
