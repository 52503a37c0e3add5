// An OpenCL driver with two GPUs, for what PoCL lacks: UUIDs, vendors' extensions, and strictness.
// Its commands compute nothing. They complete in order, once flushed and once their events have, on
// whichever thread brought that about. MOCK_VENDOR_ID and MOCK_VERSION change what it reports.

#include "tests/opencl/programs/mock_icd.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "interposer/opencl/calls.h"

namespace weir::test {
namespace {

cl_icd_dispatch table;

// One type serves for every kind of object.
struct Object {
  const cl_icd_dispatch* dispatch = &table;
  cl_uint references = 1;
  // A context's or a queue's device; a queue's context; an event's queue; a kernel's buffer.
  Object* device = nullptr;
  Object* owner = nullptr;
  bool is_buffer = false;
  size_t bytes = 0;

  cl_int status = CL_QUEUED;
  bool is_user = false;
  bool awaited = false;
  std::vector<Object*> waits{};
  Object* uses = nullptr;

  std::deque<Object*>* commands = nullptr;
  size_t flushed = 0;
};

struct State {
  std::mutex mutex;
  std::condition_variable changed;
  Object platform;
  std::array<Object, 2> devices;
  std::set<Object*> busy_queues;
  std::map<Count, int64_t> counts;
};
State& state = *new State;

Object* Of(const void* handle) { return static_cast<Object*>(const_cast<void*>(handle)); }

template <class Handle>
Handle Made(Object object, cl_int* error) {
  if (error != nullptr) *error = CL_SUCCESS;
  return reinterpret_cast<Handle>(new Object(std::move(object)));
}

// These need the lock.

void Unref(Object* object) {
  if (--object->references > 0) return;
  state.counts[Count::kLiveBuffers] -= object->is_buffer ? 1 : 0;
  delete object->commands;
  delete object;
}

bool Waits(const Object* command) {
  return std::ranges::any_of(command->waits, [](Object* event) { return event->status > 0; });
}

void Progress() {
  for (auto next = state.busy_queues.begin(); next != state.busy_queues.end();) {
    Object* queue = *next++;
    bool moved = false;
    for (; queue->flushed > 0 && !Waits(queue->commands->front()); moved = true) {
      Object* command = queue->commands->front();
      queue->commands->pop_front();
      --queue->flushed;
      command->status = CL_COMPLETE;
      for (Object* event : command->waits) Unref(event);
      Unref(command);
    }
    if (queue->commands->empty()) {
      state.busy_queues.erase(queue);
      Unref(queue);
    }
    if (moved) next = state.busy_queues.begin();
  }
  state.changed.notify_all();
}

void FlushLocked(Object* queue) {
  queue->flushed = queue->commands->size();
  Progress();
}

// These take it.

cl_int Enqueue(cl_command_queue handle, cl_uint count, const cl_event* list, cl_event* event,
               Object* uses = nullptr) {
  const std::lock_guard lock(state.mutex);
  Object* queue = Of(handle);
  auto* command =
      new Object{.references = event != nullptr ? 2U : 1U, .owner = queue, .uses = uses};
  for (cl_event awaited : std::span(list, count)) {
    Object* wait = command->waits.emplace_back(Of(awaited));
    ++wait->references;
    if (wait->is_user && wait->status > 0 && !std::exchange(wait->awaited, true)) {
      ++state.counts[Count::kClosedGates];
    }
  }
  queue->commands->push_back(command);
  if (state.busy_queues.insert(queue).second) ++queue->references;
  if (event != nullptr) *event = reinterpret_cast<cl_event>(command);
  return CL_SUCCESS;
}

cl_int Flush(cl_command_queue queue) {
  const std::lock_guard lock(state.mutex);
  FlushLocked(Of(queue));
  return CL_SUCCESS;
}

cl_int WaitForEvents(cl_uint count, const cl_event* events) {
  std::unique_lock lock(state.mutex);
  for (cl_event event : std::span(events, count)) {
    if (Of(event)->status > 0 && !Of(event)->is_user) FlushLocked(Of(event)->owner);
    state.changed.wait(lock, [&] { return Of(event)->status <= 0; });
  }
  return CL_SUCCESS;
}

cl_int Finish(cl_command_queue queue) {
  std::unique_lock lock(state.mutex);
  FlushLocked(Of(queue));
  state.changed.wait(lock, [&] { return Of(queue)->commands->empty(); });
  return CL_SUCCESS;
}

cl_int SetUserEventStatus(cl_event event, cl_int status) {
  const std::lock_guard lock(state.mutex);
  Of(event)->status = status;
  state.counts[Count::kClosedGates] -= Of(event)->awaited ? 1 : 0;
  Progress();
  return CL_SUCCESS;
}

template <class Handle>
cl_int Retain(Handle object) {
  const std::lock_guard lock(state.mutex);
  ++Of(object)->references;
  return CL_SUCCESS;
}

template <class Handle>
cl_int Release(Handle handle) {
  const std::lock_guard lock(state.mutex);
  Object* object = Of(handle);
  if (object->commands != nullptr) FlushLocked(object);
  for (Object* queue : object->is_buffer ? state.busy_queues : std::set<Object*>{}) {
    const auto gate = std::ranges::find_if(*queue->commands, Waits);
    if (std::any_of(gate, queue->commands->end(), [&](Object* c) { return c->uses == object; })) {
      ++state.counts[Count::kUndefinedReleases];
    }
  }
  Unref(object);
  return CL_SUCCESS;
}

template <class Handle>
cl_int GetInfo(Handle handle, cl_uint name, size_t size, void* value, size_t* size_out) {
  const auto bytes = [&](const void* answer, size_t length) {
    if (value != nullptr && size < length) return CL_INVALID_VALUE;
    if (value != nullptr) std::memcpy(value, answer, length);
    if (size_out != nullptr) *size_out = length;
    return CL_SUCCESS;
  };
  const auto plain = [&](auto answer) { return bytes(&answer, sizeof answer); };
  const auto text = [&](const char* answer) { return bytes(answer, std::strlen(answer) + 1); };
  const auto setting = [](const char* variable, const char* otherwise) {
    return std::getenv(variable) != nullptr ? std::getenv(variable) : otherwise;
  };
  const std::lock_guard lock(state.mutex);
  const Object* object = Of(handle);
  switch (name) {
    case CL_PLATFORM_EXTENSIONS:
      return text("cl_khr_icd");
    case CL_PLATFORM_VERSION:
      return text(setting("MOCK_VERSION", "OpenCL 3.0"));
    case CL_PLATFORM_ICD_SUFFIX_KHR:
    case CL_PLATFORM_NAME:
    case CL_DEVICE_NAME:
      return text("Mock");
    case CL_DEVICE_TYPE:
      return plain(cl_device_type{CL_DEVICE_TYPE_GPU});
    case CL_DEVICE_VENDOR_ID:
      return plain(static_cast<cl_uint>(std::strtoul(setting("MOCK_VENDOR_ID", "1"), nullptr, 0)));
    case CL_DEVICE_PLATFORM:
      return plain(&state.platform);
    case CL_DEVICE_UUID_KHR:
      return bytes(
          object == &state.devices[0] ? "\xab\x10-mock-device-0" : "\xab\x21-mock-device-1",
          CL_UUID_SIZE_KHR);
    case CL_CONTEXT_DEVICES:
    case CL_QUEUE_DEVICE:
      return plain(object->device);
    case CL_QUEUE_CONTEXT:
    case CL_EVENT_COMMAND_QUEUE:
      return plain(object->owner);
    case CL_EVENT_COMMAND_EXECUTION_STATUS:
      return plain(object->status);
    case CL_MEM_SIZE:
      return plain(object->bytes);
    case CL_MEM_REFERENCE_COUNT:
    case CL_QUEUE_REFERENCE_COUNT:
      return plain(object->references);
    default:
      return CL_INVALID_VALUE;
  }
}

template <class Function>
struct Generic;

template <class Result, class... Args>
struct Generic<Result (*)(Args...)> {
  static Result Call(Args... args) {
    using L = Layout<Result (*)(Args...)>;
    const typename L::Tuple all(args...);
    Enqueue(std::get<0>(all), std::get<L::kEvent - 2>(all), std::get<L::kEvent - 1>(all),
            std::get<L::kEvent>(all));
    const std::lock_guard lock(state.mutex);
    state.counts[Count::kMarkedCalls] += all == L::Marked(all) ? 1 : 0;
    if constexpr (std::is_pointer_v<Result>) {
      return &table;
    } else {
      return CL_SUCCESS;
    }
  }
};

template <class Function>
Function GenericFor() {
  if constexpr (Layout<Function>::kRegular) return &Generic<Function>::Call;
  return nullptr;
}

cl_int GetPlatforms(cl_uint, cl_platform_id* platforms, cl_uint* count) {
  if (platforms != nullptr) *platforms = reinterpret_cast<cl_platform_id>(&state.platform);
  if (count != nullptr) *count = 1;
  return CL_SUCCESS;
}

// A command buffer is a single command on the queue that it was made for.
void* FindCommandBufferFunction(std::string_view name) {
  constexpr decltype(&clCreateCommandBufferKHR) kCreate = [](auto, auto queues, auto, auto error) {
    return Made<cl_command_buffer_khr>({.owner = Of(queues[0])}, error);
  };
  constexpr decltype(&clEnqueueCommandBufferKHR) kEnqueue = [](auto, auto, auto buffer,
                                                               auto... rest) {
    return Enqueue(reinterpret_cast<cl_command_queue>(Of(buffer)->owner), rest...);
  };
  constexpr decltype(&clCommandNDRangeKernelKHR) kRecord = [](auto...) { return CL_SUCCESS; };
  constexpr decltype(&clFinalizeCommandBufferKHR) kFinalize = [](auto) { return CL_SUCCESS; };
  if (name == "clCreateCommandBufferKHR") return reinterpret_cast<void*>(kCreate);
  if (name == "clEnqueueCommandBufferKHR") return reinterpret_cast<void*>(kEnqueue);
  if (name == "clCommandNDRangeKernelKHR") return reinterpret_cast<void*>(kRecord);
  return name == "clFinalizeCommandBufferKHR" ? reinterpret_cast<void*>(kFinalize) : nullptr;
}

void* FindFunction(const char* function) {
  const std::string_view wanted = function;
  if (wanted == "clIcdGetPlatformIDsKHR") return reinterpret_cast<void*>(&GetPlatforms);
  if (wanted == "clGetPlatformInfo") return reinterpret_cast<void*>(table.clGetPlatformInfo);
  if (wanted == "clMockCountWEIR") return reinterpret_cast<void*>(&clMockCountWEIR);
  if (wanted == "clEnqueueNoveltyWEIR") return reinterpret_cast<void*>(table.clEnqueueTask);
  if (void* found = FindCommandBufferFunction(wanted)) return found;
#define WEIR_OFFER(name, ...) \
  if (wanted == #name) return reinterpret_cast<void*>(GenericFor<decltype(&::name)>());
  WEIR_OPENCL_EXTENSIONS(WEIR_OFFER)
  return nullptr;
}

void FillObjectCalls() {
  table.clGetDeviceIDs = [](cl_platform_id, cl_device_type type, cl_uint room, cl_device_id* list,
                            cl_uint* count) {
    const cl_uint found = (type & CL_DEVICE_TYPE_GPU) != 0 ? 2 : type & CL_DEVICE_TYPE_DEFAULT;
    for (cl_uint i = 0; list != nullptr && i < std::min(room, found); ++i) {
      list[i] = reinterpret_cast<cl_device_id>(&state.devices[i]);
    }
    if (count != nullptr) *count = found;
    return found > 0 ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
  };
  table.clCreateContext = [](auto, auto, auto devices, auto, auto, cl_int* error) {
    return Made<cl_context>({.device = Of(devices[0])}, error);
  };
  table.clCreateCommandQueue = [](auto context, auto device, auto, cl_int* error) {
    return Made<cl_command_queue>(
        {.device = Of(device), .owner = Of(context), .commands = new std::deque<Object*>}, error);
  };
  table.clCreateBuffer = [](auto, auto, size_t size, auto, cl_int* error) {
    const std::lock_guard lock(state.mutex);
    ++state.counts[Count::kLiveBuffers];
    return Made<cl_mem>({.is_buffer = true, .bytes = size}, error);
  };
  table.clCreateProgramWithSource = [](auto, auto, auto, auto, cl_int* error) {
    return Made<cl_program>({}, error);
  };
  table.clBuildProgram = [](auto...) { return CL_SUCCESS; };
  table.clCreateKernel = [](auto, auto, cl_int* error) { return Made<cl_kernel>({}, error); };
  table.clSetKernelArg = [](cl_kernel kernel, cl_uint index, size_t, const void* value) {
    if (index == 0) std::memcpy(static_cast<void*>(&Of(kernel)->owner), value, sizeof(cl_mem));
    return CL_SUCCESS;
  };
  table.clCreateUserEvent = [](auto, cl_int* error) {
    return Made<cl_event>({.is_user = true}, error);
  };
  table.clRetainEvent = Retain;
  table.clReleaseEvent = Release;
  table.clReleaseCommandQueue = Release;
  table.clReleaseMemObject = Release;
  table.clGetPlatformInfo = GetInfo;
  table.clGetDeviceInfo = GetInfo;
  table.clGetContextInfo = GetInfo;
  table.clGetCommandQueueInfo = GetInfo;
  table.clGetEventInfo = GetInfo;
  table.clGetMemObjectInfo = GetInfo;
}

[[gnu::constructor]] void FillTable() {
#define WEIR_FILL(name, ...) table.name = GenericFor<decltype(table.name)>();
  WEIR_OPENCL_CORE(WEIR_FILL)
  FillObjectCalls();
  table.clFlush = Flush;
  table.clFinish = Finish;
  table.clWaitForEvents = WaitForEvents;
  table.clSetUserEventStatus = SetUserEventStatus;
  table.clGetExtensionFunctionAddressForPlatform = [](cl_platform_id, const char* name) {
    return FindFunction(name);
  };
  table.clEnqueueNDRangeKernel = [](auto queue, cl_kernel kernel, cl_uint dimensions,
                                    auto... rest) {
    if (dimensions != 1) {
      return Generic<decltype(&clEnqueueNDRangeKernel)>::Call(queue, kernel, dimensions, rest...);
    }
    const std::tuple all(rest...);
    return Enqueue(queue, std::get<3>(all), std::get<4>(all), std::get<5>(all), Of(kernel)->owner);
  };
}

}  // namespace

int64_t clMockCountWEIR(Count what) {
  const std::lock_guard lock(state.mutex);
  return state.counts[what];
}

extern "C" void* clGetExtensionFunctionAddress(const char* name) { return FindFunction(name); }

}  // namespace weir::test
