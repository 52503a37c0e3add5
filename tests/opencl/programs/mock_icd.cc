// An OpenCL driver with two GPUs, for what PoCL lacks: UUIDs, vendors' extensions, and strictness.
// MOCK_VENDOR_ID and MOCK_VERSION change what it reports.

#include "tests/opencl/programs/mock_icd.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "interposer/opencl/calls.h"
#include "tests/opencl/programs/mock_device.h"

namespace weir::test {
namespace {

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

// Addresses that are never used.
void* FindMemoryFunction(std::string_view name) {
  const auto allocate = [](auto...) -> void* { return new char; };
  const auto free = [](cl_context, void* pointer) { delete static_cast<char*>(pointer); };
  if (name == "clDeviceMemAllocINTEL") {
    return reinterpret_cast<void*>(static_cast<decltype(&clDeviceMemAllocINTEL)>(allocate));
  }
  if (name == "clSVMAllocARM") {
    return reinterpret_cast<void*>(static_cast<decltype(&clSVMAllocARM)>(allocate));
  }
  if (name == "clSVMFreeARM") return reinterpret_cast<void*>(+free);
  constexpr decltype(&clMemFreeINTEL) kFree = [](cl_context, void* pointer) {
    delete static_cast<char*>(pointer);
    return CL_SUCCESS;
  };
  return name == "clMemFreeINTEL" ? reinterpret_cast<void*>(kFree) : nullptr;
}

void* FindFunction(const char* function) {
  const std::string_view wanted = function;
  if (wanted == "clIcdGetPlatformIDsKHR") return reinterpret_cast<void*>(&GetPlatforms);
  if (wanted == "clGetPlatformInfo") return reinterpret_cast<void*>(table.clGetPlatformInfo);
  if (wanted == "clMockCountWEIR") return reinterpret_cast<void*>(&clMockCountWEIR);
  if (wanted == "clEnqueueNoveltyWEIR") return reinterpret_cast<void*>(table.clEnqueueTask);
  if (void* found = FindCommandBufferFunction(wanted)) return found;
  if (void* found = FindMemoryFunction(wanted)) return found;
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
  table.clSetMemObjectDestructorCallback = [](cl_mem memory, auto callback, void* data) {
    Of(memory)->on_free = [=] { callback(memory, data); };
    return CL_SUCCESS;
  };
  table.clRetainEvent = [](auto event) { return Retain(event); };
  const auto release = [](auto object) { return Release(object); };
  table.clReleaseEvent = release;
  table.clReleaseCommandQueue = release;
  table.clReleaseMemObject = release;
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
