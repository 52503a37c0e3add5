// What each kind of OpenCL call does on its way to the driver. calls.h gives every call its shape,
// and the profiler picks what it does by the same shapes.

#ifndef WEIR_INTERPOSER_OPENCL_SHAPES_H_
#define WEIR_INTERPOSER_OPENCL_SHAPES_H_

#include <algorithm>
#include <memory>
#include <span>
#include <tuple>
#include <type_traits>

#include "interposer/hook/hook.h"
#include "interposer/opencl/deferred_releases.h"
#include "interposer/opencl/driver.h"
#include "interposer/opencl/registry.h"
#include "interposer/opencl/submission.h"

namespace weir::opencl {

struct Shape {
  static constexpr cl_int kNoDriver = CL_PLATFORM_NOT_FOUND_KHR;
};

// A clGet*Info function.
struct Queries : Shape {};

// Commands.

// The queue comes first. The wait list and the event come last, but for a map's error code.
// `kBlocking` is the position of the argument that makes the call block, if it has one.
template <CommandKind kKind, size_t kBlocking = 0>
struct Submits : Shape {
  template <class Real, class... Args>
  static auto Call(Real real, Args... args) {
    std::tuple all(args...);
    const QueueRef queue = Registry::Get().Find(std::get<0>(all));
    if (queue == nullptr) return real(args...);

    constexpr bool kMaps = std::is_pointer_v<decltype(real(args...))>;
    constexpr size_t kEvent = sizeof...(Args) - (kMaps ? 2 : 1);
    Command command{.kind = kKind,
                    .wait_count = std::get<kEvent - 2>(all),
                    .wait_list = std::get<kEvent - 1>(all),
                    .event = std::get<kEvent>(all)};
    if constexpr (kBlocking != 0) {
      static_assert(std::is_same_v<std::tuple_element_t<kBlocking, decltype(all)>, cl_bool>);
      command.blocking = std::get<kBlocking>(all) != CL_FALSE;
    }
    Submission submission({&queue, 1}, command);
    std::get<kEvent>(all) = submission.event();
    const auto result = std::apply(real, all);
    submission.Finish(kMaps == static_cast<bool>(result));
    return result;
  }
};

using Launches = Submits<CommandKind::kLaunch>;
using Transfers = Submits<CommandKind::kTransfer>;
template <size_t kBlocking>
using MayBlock = Submits<CommandKind::kTransfer, kBlocking>;

struct Replays : Shape {
  static cl_int Call(decltype(&clEnqueueCommandBufferKHR) real, cl_uint count,
                     cl_command_queue* queues, cl_command_buffer_khr buffer, cl_uint wait_count,
                     const cl_event* wait_list, cl_event* event);
};

struct OldMarker : Shape {
  static cl_int Call(decltype(&clEnqueueMarker) real, cl_command_queue queue, cl_event* event);
};

// These give no event, so a barrier of the same meaning follows them and is watched instead.
struct OldBarrier : Shape {
  static cl_int Call(decltype(&clEnqueueBarrier) real, cl_command_queue queue);
  static cl_int Call(decltype(&clEnqueueWaitForEvents) real, cl_command_queue queue, cl_uint count,
                     const cl_event* events);
};

// After the call, commands have probably ended or become able to start.
struct Advances : Shape {
  template <class Real, class... Args>
  static cl_int Call(Real real, Args... args) {
    const cl_int result = real(args...);
    GateController::Get().PollNow();
    return result;
  }
};

// Returns once commands have ended.
struct Awaits : Advances {};

// Objects.

struct Creates : Shape {
  template <class Real, class... Args>
  static auto Call(Real real, Args... args) {
    const auto object = real(args...);
    if (object != nullptr) Registry::Get().Created(object);
    return object;
  }
};

struct CreatesContext : Creates {};
struct CreatesQueue : Creates {};

// `kCount` is the position of the number of queues, which the list follows.
template <size_t kCount>
struct CreatesCommandBuffer : Shape {
  static constexpr bool kKeepsRecords = true;

  template <class Real, class... Args>
  static cl_command_buffer_khr Call(Real real, Args... args) {
    const std::tuple all(args...);
    const cl_command_buffer_khr buffer = real(args...);
    if (buffer != nullptr) {
      Registry::Get().Created(buffer, {std::get<kCount + 1>(all), std::get<kCount>(all)});
    }
    return buffer;
  }
};

struct ChangesQueue : Shape {
  template <class Real, class... Args>
  static cl_int Call(Real real, cl_command_queue queue, Args... args) {
    const cl_int result = real(queue, args...);
    if (result == CL_SUCCESS) Registry::Get().Changed(queue);
    return result;
  }
};

struct Retains : Shape {
  template <class Real, class Object>
  static cl_int Call(Real real, Object object) {
    const cl_int result = real(object);
    if (result == CL_SUCCESS) Registry::Get().Count(object, 1);
    return result;
  }
};

// Whether the driver would take a release of the object. If not, it is to say so at once.
bool IsValid(cl_command_buffer_khr buffer);
bool IsValid(cl_command_queue queue);
bool IsValid(cl_context context);
bool IsValid(cl_kernel kernel);
bool IsValid(cl_mem memory);
bool IsValid(cl_program program);
bool IsValid(cl_sampler sampler);
bool IsValid(cl_semaphore_khr semaphore);

// Set while the program's callback runs. Such a thread may be one that the driver needs.
inline constinit thread_local bool in_callback = false;

struct ReleasesObject : Shape {
  template <class Real, class Object>
  static cl_int Call(Real real, Object object) {
    constexpr bool kQueue = std::is_same_v<Object, cl_command_queue>;
    const bool defer = DeferredReleases::Get().any_gate_closed() && IsValid(object);
    // weir's events hold on to their queue and context.
    if (!defer && (kQueue || std::is_same_v<Object, cl_context>))
      GateController::Get().AwaitEndedEventsDropped();
    if constexpr (requires { Registry::Get().Count(object, -1); })
      Registry::Get().Count(object, -1);
    if (!defer) return real(object);

    size_t bytes = 0;
    // The program may free such memory next, and a driver may touch it until the release is made.
    bool programs_own = false;
    if constexpr (std::is_same_v<Object, cl_mem>) {
      const auto getter = Driver().clGetMemObjectInfo;
      bytes = Query<size_t>(getter, object, CL_MEM_SIZE).value_or(0);
      const auto flags = Query<cl_mem_flags>(getter, object, CL_MEM_FLAGS).value_or(0);
      programs_own = (flags & CL_MEM_USE_HOST_PTR) != 0;
    }
    // The release of a queue implies a flush.
    if constexpr (kQueue) Driver().clFlush(object);
    const bool too_much =
        DeferredReleases::Get().Defer(object, bytes, [real, object] { real(object); });
    if ((too_much || programs_own) && !in_callback) GateController::Get().AwaitReleases();
    return CL_SUCCESS;
  }
};

// A program that still has kernels cannot be built again, so their releases must have been made.
struct Builds : Shape {
  template <class Real, class... Args>
  static cl_int Call(Real real, cl_program program, Args... args) {
    if (!in_callback && WasBuilt(program)) GateController::Get().AwaitReleases();
    // The notification is the program's code, and may run inside the call.
    const InsideHook outside(false);
    return real(program, args...);
  }

  static bool WasBuilt(cl_program program);
};

// Leaves weir's references out of the count that `kName` asks for.
template <cl_uint kName>
struct QueriesObject : Queries {
  static constexpr bool kKeepsRecords = true;

  template <class Real, class Object>
  static cl_int Call(Real real, Object object, cl_uint name, size_t size, void* value,
                     size_t* size_out) {
    if (name != kName || value == nullptr) return real(object, name, size, value, size_out);
    if (!Inert()) GateController::Get().AwaitEndedEventsDropped();
    while (true) {
      const cl_uint borrowed = Borrowed(object);
      const cl_int result = real(object, name, size, value, size_out);
      if (result != CL_SUCCESS) return result;
      if (borrowed != Borrowed(object)) continue;
      auto& count = *static_cast<cl_uint*>(value);
      count -= std::min(count, borrowed);
      return result;
    }
  }
};

// The call ends with a callback and its data. A driver may run it from inside a hook or on a thread
// of weir's, and the calls that it makes must be captured all the same.
struct CallsBack : Shape {
  template <class Real, class... Args>
  static cl_int Call(Real real, Args... args) {
    std::tuple all(args...);
    auto& function = std::get<sizeof...(Args) - 2>(all);
    auto& data = std::get<sizeof...(Args) - 1>(all);
    if (function == nullptr) return real(args...);
    auto* saved = new Saved{function, data};
    function = Trampoline(function);
    data = saved;
    const cl_int result = std::apply(real, all);
    if (result != CL_SUCCESS) delete saved;
    return result;
  }

 private:
  template <class Function>
  struct Saved {
    Function function;
    void* data;
  };

  template <class... Args>
  static auto Trampoline(void (*)(Args...)) -> void (*)(Args...) {
    return [](Args... args) {
      std::tuple all(args...);
      auto& data = std::get<sizeof...(Args) - 1>(all);
      const std::unique_ptr<Saved<void (*)(Args...)>> saved(
          static_cast<Saved<void (*)(Args...)>*>(data));
      data = saved->data;
      const InsideHook outside(false);
      const bool before = std::exchange(in_callback, true);
      std::apply(saved->function, all);
      in_callback = before;
    };
  }
};

// Discovery.

// These three show only the device that WEIR_DEVICE names, and its platform.
struct ListsPlatforms : Shape {
  static cl_int Call(decltype(&clGetPlatformIDs) real, cl_uint room, cl_platform_id* platforms,
                     cl_uint* count);
};

struct ListsDevices : Shape {
  static cl_int Call(decltype(&clGetDeviceIDs) real, cl_platform_id platform, cl_device_type type,
                     cl_uint room, cl_device_id* devices, cl_uint* count);
};

struct CreatesContextByType : Shape {
  static cl_context Call(decltype(&clCreateContextFromType) real,
                         const cl_context_properties* properties, cl_device_type type,
                         void (*notify)(const char*, const void*, size_t, void*), void* data,
                         cl_int* error);
};

// The hook that stands in for `function`, or `function` itself if weir has no interest in it.
void* WrapExtension(const char* name, void* function);

// The name comes last.
struct FindsExtension : Shape {
  template <class Real, class... Args>
  static void* Call(Real real, Args... args) {
    return WrapExtension(std::get<sizeof...(Args) - 1>(std::tuple(args...)), real(args...));
  }
};

}  // namespace weir::opencl

#endif  // WEIR_INTERPOSER_OPENCL_SHAPES_H_
