// The part of the NVIDIA kernel driver's interface that slices and freezes use. The facts come from
// NVIDIA/open-gpu-kernel-modules, src/common/sdk/nvidia/inc; NVIDIA's names are in the comments.

#ifndef WEIR_INTERPOSER_NVIDIA_RESOURCE_MANAGER_H_
#define WEIR_INTERPOSER_NVIDIA_RESOURCE_MANAGER_H_

#include <sys/ioctl.h>

#include <cstddef>
#include <cstdint>

namespace weir::nvidia {

using Handle = uint32_t;

inline constexpr char kIoctlMagic = 'F';
inline constexpr int kFree = 0x29;      // NV_ESC_RM_FREE
inline constexpr int kControl = 0x2a;   // NV_ESC_RM_CONTROL
inline constexpr int kAllocate = 0x2b;  // NV_ESC_RM_ALLOC

// How a free (NVOS00) and both forms of an allocation (NVOS21, NVOS64) begin.
struct ObjectCall {
  Handle client;
  Handle parent;
  Handle object;
  uint32_t object_class;  // Of an allocation.
};

struct ControlCall {  // NVOS54_PARAMETERS
  Handle client;
  Handle object;
  uint32_t command;
  uint32_t flags;
  void* parameters;
  uint32_t size;
  uint32_t status;
};

inline constexpr uint32_t kSubdeviceClass = 0x2080;  // NV20_SUBDEVICE_0
inline constexpr uint32_t kGroupClass = 0xa06c;      // KEPLER_CHANNEL_GROUP_A
// NV01_ROOT and NV01_ROOT_CLIENT
constexpr bool IsClientClass(uint32_t id) { return id == 0 || id == 0x41; }
// Each architecture has its own *_CHANNEL_GPFIFO_* class.
constexpr bool IsChannelClass(uint32_t id) { return id >= 0xa000 && (id & 0xff) == 0x6f; }

struct SetTimeslice {  // NVA06C_CTRL_CMD_SET_TIMESLICE, on a channel group
  static constexpr uint32_t kCommand = 0xa06c0103;
  uint64_t microseconds;
};

struct GetTimeslice {  // NVA06C_CTRL_CMD_GET_TIMESLICE, on a channel group
  static constexpr uint32_t kCommand = 0xa06c0104;
  uint64_t microseconds;
};

struct DisableChannels {  // NV2080_CTRL_CMD_FIFO_DISABLE_CHANNELS, on a subdevice
  static constexpr uint32_t kCommand = 0x2080110b;
  static constexpr size_t kMost = 64;
  uint8_t disable;
  uint32_t count;
  uint8_t only_disable_scheduling;
  uint8_t rewind;
  void* preempt_event;
  Handle clients[kMost];
  Handle channels[kMost];
};

struct GetUuid {  // NV2080_CTRL_CMD_GPU_GET_GID_INFO, on a subdevice; with no flags, "GPU-..."
  static constexpr uint32_t kCommand = 0x2080014a;
  uint32_t index;
  uint32_t flags;
  uint32_t length;
  char text[256];
};

static_assert(sizeof(ControlCall) == 32 && sizeof(DisableChannels) == 536);

// The release branches whose layouts are the ones above. A branch that changes one needs its own
// structs here; until it has them, its tenants get gates alone.
inline constexpr int kKnownBranches[] = {535, 550, 570, 575, 580, 590, 595};

inline constexpr int kCheckVersion = 0xd2;  // NV_ESC_CHECK_VERSION_STR
struct VersionCall {                        // nv_ioctl_rm_api_version_t
  static constexpr uint32_t kQuery = '2';
  uint32_t command;
  uint32_t reply;
  char version[64];
};

}  // namespace weir::nvidia

#endif  // WEIR_INTERPOSER_NVIDIA_RESOURCE_MANAGER_H_
