// What the OpenCL taps do. Times come from the driver's own event profiling, which the profiler
// turns on in every queue and hides from a program that did not ask for it. Any thread may call
// these.

#ifndef WEIR_INTERPOSER_PROFILE_OPENCL_H_
#define WEIR_INTERPOSER_PROFILE_OPENCL_H_

#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "interposer/opencl/api.h"
#include "interposer/profile/recorder.h"

#define WEIR_CL(name) WEIR_DRIVER(name, cl_int{CL_INVALID_OPERATION})

namespace weir::profile::opencl {

// A fixed-size answer of a clGet*Info function, or zero.
template <class T, class Getter, class... Keys>
T Ask(Getter getter, Keys... keys) {
  T value{};
  getter(keys..., sizeof value, &value, nullptr);
  return value;
}

// The same for text.
template <class Getter, class... Keys>
std::string AskText(Getter getter, Keys... keys) {
  size_t size = 0;
  getter(keys..., size_t{0}, nullptr, &size);
  std::vector<char> text(size + 1);
  getter(keys..., size, text.data(), nullptr);
  return text.data();
}

// opencl_results.cc

// Null for a code without a name.
const char* ResultName(cl_int result);

// opencl_queues.cc

struct Queue {
  cl_device_id device_handle = nullptr;
  Device device;
  bool ordered = true;
  // Whether profiling is on without the program's knowledge.
  bool secret = false;
  // The list of properties that the program gave, with its final zero.
  std::optional<std::vector<cl_queue_properties>> list;
};

std::optional<Queue> FindQueue(cl_command_queue queue);

cl_command_queue CreateQueue(
    cl_command_queue_properties properties,
    absl::FunctionRef<cl_command_queue(cl_command_queue_properties)> create);
cl_command_queue CreateQueue(
    const cl_queue_properties* list,
    absl::FunctionRef<cl_command_queue(const cl_queue_properties*)> create);
cl_int ChangeQueue(cl_command_queue queue, cl_command_queue_properties properties, cl_bool enable,
                   cl_command_queue_properties* before,
                   absl::FunctionRef<cl_int(cl_command_queue_properties)> change);
cl_int DescribeQueue(cl_command_queue queue, cl_uint name, size_t size, void* value,
                     size_t* size_out, absl::FunctionRef<cl_int()> describe);
bool IsTimedInSecret(cl_event event);

// opencl_launches.cc

struct Request {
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

void CreatedCommandBuffer(cl_command_buffer_khr buffer, cl_command_queue first_queue);

// Makes the launch through `enqueue`, with an event of its own if `wanted` is null.
cl_int TimeLaunch(const Request& request, cl_event* wanted,
                  absl::FunctionRef<cl_int(cl_event*)> enqueue);

// Asks for an event's reference count, and leaves the profiler's reference out of it.
cl_int CountReferences(cl_event event, cl_uint* count, absl::FunctionRef<cl_int()> ask);

}  // namespace weir::profile::opencl

#endif  // WEIR_INTERPOSER_PROFILE_OPENCL_H_
