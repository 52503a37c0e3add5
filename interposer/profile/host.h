// Where libweir.so and libweir-profile.so meet.

#ifndef WEIR_INTERPOSER_PROFILE_HOST_H_
#define WEIR_INTERPOSER_PROFILE_HOST_H_

#include <memory>
#include <optional>

#include "interposer/cuda/observer.h"
#include "interposer/opencl/api.h"
#include "interposer/opencl/identity.h"

namespace weir::profile {

// An upgrade can replace one library under the other. Change this along with any type that is named
// here, or the signature of any row: a mismatch then leaves the process unprofiled.
inline constexpr char kAbiVersion[] = "2";

// What libweir.so does for the profiler. Any thread may call these.
struct Host {
  // The driver's function of this name, or null.
  void* (*find)(const char* name);
  // The hook for a function that libweir.so exports, or else `function` itself.
  void* (*wrap)(const char* name, void* function);
  // As in hook/hook.h. While it is set, this thread's calls are neither logged nor scheduled.
  bool& (*inside_hook)();

  // As in cuda/registry.h.
  std::optional<cuda::ObservedStream> (*observe_stream)(CUstream handle);

  // As in opencl/identity.h, opencl/registry.h and opencl/event.h.
  opencl::Identity (*identify)(cl_device_id device);
  bool (*in_order)(cl_command_queue queue);
  cl_command_queue (*first_queue_of)(cl_command_buffer_khr buffer);
  void (*attach)(cl_command_queue queue, std::shared_ptr<const void> data);
  std::shared_ptr<const void> (*attachment)(cl_command_queue queue);
  void (*count_borrowed)(const void* object, int change);
};

// What the profiler does for libweir.so.
struct Profiler {
  // As FindProfilerWrapper in hook/hook.h.
  void* (*find_wrapper)(const char* name);
  cuda::ContextObserver* (*context_observer)();
};

// Null if the version is not the library's own, or there is no ring to write to.
using Entry = const Profiler* (*)(const Host* host, const char* abi_version);
inline constexpr char kEntry[] = "weir_profile_tap_1";

}  // namespace weir::profile

#endif  // WEIR_INTERPOSER_PROFILE_HOST_H_
