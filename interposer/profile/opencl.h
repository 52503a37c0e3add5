// What the OpenCL wrappers do. Times come from the driver's own event profiling, which the profiler
// turns on in every queue and hides from a program that did not ask for it. Any thread may call
// these.

#ifndef WEIR_INTERPOSER_PROFILE_OPENCL_H_
#define WEIR_INTERPOSER_PROFILE_OPENCL_H_

#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "interposer/opencl/driver.h"
#include "interposer/profile/recorder.h"

#define WEIR_CL(name) WEIR_DRIVER(name, cl_int{CL_INVALID_OPERATION})

namespace weir::profile {

// opencl_results.cc

// Null for a code without a name.
const char* ResultName(cl_int result);

// opencl_queues.cc

// It hangs on libweir.so's record of the queue.
struct ProfiledQueue {
  cl_device_id device_handle = nullptr;
  DeviceLabel device;
  // Whether profiling is on without the program's knowledge.
  bool hidden = false;
  // The list of properties that the program gave, with its final zero.
  std::optional<std::vector<cl_queue_properties>> list;
};

// Null for an invalid queue.
std::shared_ptr<const ProfiledQueue> FindQueue(cl_command_queue queue);
cl_command_queue QueueOf(cl_event event);

// Each of these makes the program's call through its last argument.
cl_command_queue CreateQueue(
    cl_device_id device, cl_command_queue_properties properties,
    absl::FunctionRef<cl_command_queue(cl_command_queue_properties)> create);
cl_command_queue CreateQueue(
    cl_device_id device, const cl_queue_properties* list,
    absl::FunctionRef<cl_command_queue(const cl_queue_properties*)> create);
cl_int ChangeQueue(cl_command_queue queue, cl_command_queue_properties properties, cl_bool enable,
                   cl_command_queue_properties* before,
                   absl::FunctionRef<cl_int(cl_command_queue_properties)> change);
cl_int DescribeQueue(cl_command_queue queue, cl_uint name, size_t size, void* value,
                     size_t* size_out, absl::FunctionRef<cl_int()> describe);

// opencl_launches.cc

// What a launch call's arguments say.
struct OpenClLaunch {
  // With neither, a native kernel.
  cl_kernel kernel = nullptr;
  cl_command_buffer_khr buffer = nullptr;
  cl_uint dimensions = 0;
  const size_t* global = nullptr;
  const size_t* local = nullptr;
  // For a replay: the queue that stands in for the buffer's first, and the wait list.
  cl_command_queue substitute = nullptr;
  cl_uint wait_count = 0;
  const cl_event* wait_list = nullptr;
};

// Makes the launch through `enqueue`, with an event of its own if `wanted` is null.
cl_int TimeLaunch(const OpenClLaunch& call, cl_event* wanted,
                  absl::FunctionRef<cl_int(cl_event*)> enqueue);

}  // namespace weir::profile

#endif  // WEIR_INTERPOSER_PROFILE_OPENCL_H_
