#include "interposer/opencl/shapes.h"

#include <vector>

#include "interposer/opencl/identity.h"

namespace weir::opencl {
namespace {

template <class Enqueue>
cl_int Submit(std::span<const QueueRef> queues, const Command& command, Enqueue enqueue) {
  if (queues.empty()) return enqueue(command.event);
  Submission submission(queues, command);
  const cl_int result = enqueue(submission.event());
  submission.Finish(result == CL_SUCCESS);
  return result;
}

template <class Enqueue>
cl_int SubmitBarrier(cl_command_queue queue, cl_uint count, const cl_event* events,
                     Enqueue enqueue) {
  const std::vector<QueueRef> queues = Registry::Get().Find({&queue, 1});
  const Command command{.kind = CommandKind::kBarrier, .wait_count = count, .wait_list = events};
  return Submit(queues, command, [&](cl_event* event) {
    const cl_int result = enqueue();
    if (result == CL_SUCCESS && event != nullptr) {
      Driver().clEnqueueBarrierWithWaitList(queue, count, events, event);
    }
    return result;
  });
}

template <class Getter, class Object>
bool Answers(Getter getter, Object object, cl_uint name) {
  return object != nullptr && Query<cl_uint>(getter, object, name).has_value();
}

template <class T>
cl_int ListOne(T only, T* list, cl_uint* count) {
  if (list != nullptr) *list = only;
  if (count != nullptr) *count = 1;
  return CL_SUCCESS;
}

cl_platform_id PlatformIn(const cl_context_properties* properties) {
  for (; properties != nullptr && properties[0] != 0; properties += 2) {
    if (properties[0] == CL_CONTEXT_PLATFORM)
      return reinterpret_cast<cl_platform_id>(properties[1]);
  }
  return nullptr;
}

}  // namespace

cl_int Replays::Call(decltype(&clEnqueueCommandBufferKHR) real, cl_uint count,
                     cl_command_queue* queues, cl_command_buffer_khr buffer, cl_uint wait_count,
                     const cl_event* wait_list, cl_event* event) {
  std::vector<QueueRef> used = Registry::Get().Find(buffer);
  // With any other number of substitutes the call fails.
  if (queues != nullptr && count == used.size()) used = Registry::Get().Find({queues, count});
  const Command command{.kind = CommandKind::kLaunch,
                        .wait_count = wait_count,
                        .wait_list = wait_list,
                        .event = event};
  return Submit(used, command, [&](cl_event* own) {
    return real(count, queues, buffer, wait_count, wait_list, own);
  });
}

cl_int OldMarker::Call(decltype(&clEnqueueMarker) real, cl_command_queue queue, cl_event* event) {
  if (event == nullptr) return real(queue, event);
  return Submit(Registry::Get().Find({&queue, 1}), {.kind = CommandKind::kMarker, .event = event},
                [&](cl_event* own) { return real(queue, own); });
}

cl_int OldBarrier::Call(decltype(&clEnqueueBarrier) real, cl_command_queue queue) {
  return SubmitBarrier(queue, 0, nullptr, [&] { return real(queue); });
}

cl_int OldBarrier::Call(decltype(&clEnqueueWaitForEvents) real, cl_command_queue queue,
                        cl_uint count, const cl_event* events) {
  return SubmitBarrier(queue, count, events, [&] { return real(queue, count, events); });
}

bool IsValid(cl_command_buffer_khr buffer) { return !Registry::Get().Find(buffer).empty(); }
bool IsValid(cl_command_queue queue) {
  return Answers(Driver().clGetCommandQueueInfo, queue, CL_QUEUE_REFERENCE_COUNT);
}
bool IsValid(cl_context context) {
  return Answers(Driver().clGetContextInfo, context, CL_CONTEXT_REFERENCE_COUNT);
}
bool IsValid(cl_kernel kernel) {
  return Answers(Driver().clGetKernelInfo, kernel, CL_KERNEL_REFERENCE_COUNT);
}
bool IsValid(cl_mem memory) {
  return Answers(Driver().clGetMemObjectInfo, memory, CL_MEM_REFERENCE_COUNT);
}
bool IsValid(cl_program program) {
  return Answers(Driver().clGetProgramInfo, program, CL_PROGRAM_REFERENCE_COUNT);
}
bool IsValid(cl_sampler sampler) {
  return Answers(Driver().clGetSamplerInfo, sampler, CL_SAMPLER_REFERENCE_COUNT);
}
bool IsValid(cl_semaphore_khr semaphore) { return semaphore != nullptr; }

bool Builds::WasBuilt(cl_program program) {
  DeferredReleases& releases = DeferredReleases::Get();
  return program != nullptr && releases.Outstanding(releases.mark()) &&
         Query<size_t>(Driver().clGetProgramInfo, program, CL_PROGRAM_NUM_KERNELS).value_or(0) > 0;
}

cl_int ListsPlatforms::Call(decltype(&clGetPlatformIDs) real, cl_uint room,
                            cl_platform_id* platforms, cl_uint* count) {
  const cl_int result = real(room, platforms, count);
  const std::optional<PlatformDevice> choice = result == CL_SUCCESS ? ChosenDevice() : std::nullopt;
  if (!choice) return result;
  if (choice->platform != nullptr) return ListOne(choice->platform, platforms, count);
  if (count != nullptr) *count = 0;
  return CL_PLATFORM_NOT_FOUND_KHR;
}

cl_int ListsDevices::Call(decltype(&clGetDeviceIDs) real, cl_platform_id platform,
                          cl_device_type type, cl_uint room, cl_device_id* devices,
                          cl_uint* count) {
  const std::optional<PlatformDevice> choice = ChosenDevice();
  if (choice && platform == nullptr) platform = choice->platform;
  const cl_int result = real(platform, type, room, devices, count);
  if (!choice || result != CL_SUCCESS) return result;
  if (platform == choice->platform && choice->Is(type)) {
    return ListOne(choice->device, devices, count);
  }
  if (count != nullptr) *count = 0;
  return CL_DEVICE_NOT_FOUND;
}

cl_context CreatesContextByType::Call(decltype(&clCreateContextFromType) real,
                                      const cl_context_properties* properties, cl_device_type type,
                                      void (*notify)(const char*, const void*, size_t, void*),
                                      void* data, cl_int* error) {
  const std::optional<PlatformDevice> choice = ChosenDevice();
  if (!choice) return Creates::Call(real, properties, type, notify, data, error);
  cl_platform_id platform = PlatformIn(properties);
  if ((platform == nullptr || platform == choice->platform) && choice->Is(type)) {
    return Creates::Call(Driver().clCreateContext, properties, 1, &choice->device, notify, data,
                         error);
  }
  if (error != nullptr) *error = CL_DEVICE_NOT_FOUND;
  return nullptr;
}

}  // namespace weir::opencl
