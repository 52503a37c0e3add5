// A tap for every OpenCL function, and hooks for the extensions that libweir.so has none for.

#include <tuple>

#include "interposer/opencl/calls.h"
#include "interposer/profile/forwards.h"
#include "interposer/profile/harvester.h"
#include "interposer/profile/opencl.h"
#include "interposer/profile/opencl_calls.h"
#include "interposer/profile/tap.h"

namespace weir::profile::opencl {
namespace {

template <size_t... kIndex>
auto UntypedFunction(std::index_sequence<kIndex...>)
    -> cl_int (*)(std::tuple_element_t<kIndex - kIndex, std::tuple<Word>>...);
template <size_t kCount>
using Untyped = decltype(UntypedFunction(std::make_index_sequence<kCount>()));

#define WEIR_TYPED_ROW(name) WEIR_ROW(name, decltype(&::name), Forwards)
#define WEIR_UNTYPED_ROW(name, count) WEIR_ROW(name, Untyped<count>, Forwards)
WEIR_OPENCL_OTHER_EXTENSIONS(WEIR_TYPED_ROW)
WEIR_OPENCL_UNTYPED_EXTENSIONS(WEIR_UNTYPED_ROW)

#define WEIR_WRAPPER(name, ...) {#name, &Hook<row_##name>::Wrap},
constexpr Export kExtensions[] = {WEIR_OPENCL_OTHER_EXTENSIONS(WEIR_WRAPPER)
                                      WEIR_OPENCL_UNTYPED_EXTENSIONS(WEIR_WRAPPER)};

void* WrapExtension(const char* name, void* function) {
  if (name == nullptr || function == nullptr) return function;
  const auto* row = std::ranges::find(kExtensions, std::string_view(name), &Export::name);
  return row != std::end(kExtensions) ? row->wrap(function) : host().wrap(name, function);
}

// The last argument, or `void*` where there is none.
template <class... Args>
using Last = std::tuple_element_t<sizeof...(Args), std::tuple<void*, Args...>>;

template <class... Args>
auto& LastOf(Args&... args) {
  return std::get<sizeof...(Args) - 1>(std::tie(args...));
}

// One overload for each launch call's parameters.

using Waits = const cl_event*;

Request RequestOf(cl_command_queue, cl_kernel kernel, cl_uint dimensions, const size_t*,
                  const size_t* global, const size_t* local, cl_uint, Waits, cl_event*) {
  return {.kernel = kernel, .dimensions = dimensions, .global = global, .local = local};
}

Request RequestOf(cl_command_queue, cl_kernel kernel, cl_uint, Waits, cl_event*) {
  static constexpr size_t kOne = 1;
  return {.kernel = kernel, .dimensions = 1, .global = &kOne, .local = &kOne};
}

Request RequestOf(cl_uint count, cl_command_queue* queues, cl_command_buffer_khr buffer,
                  cl_uint wait_count, Waits wait_list, cl_event*) {
  return {.buffer = buffer,
          .substitute = count > 0 && queues != nullptr ? queues[0] : nullptr,
          .wait_count = wait_count,
          .wait_list = wait_list};
}

template <class... Rest>
Request RequestOf(cl_command_queue, void (*)(void*), Rest...) {
  return {};
}

template <class Next, class... Args>
cl_int Launches(const Next& next, Args... args) {
  const auto timed = [](auto real, Args... passed) {
    return TimeLaunch(RequestOf(passed...), LastOf(passed...), [&](cl_event* event) {
      LastOf(passed...) = event;
      return real(passed...);
    });
  };
  return next.Through(timed, args...);
}

template <class Next, class Properties>
cl_command_queue CreatesQueue(const Next& next, cl_context context, cl_device_id device,
                              Properties properties, cl_int* error) {
  return CreateQueue(properties,
                     [&](Properties changed) { return next(context, device, changed, error); });
}

template <class Next>
cl_int ChangesQueue(const Next& next, cl_command_queue queue, cl_command_queue_properties bits,
                    cl_bool enable, cl_command_queue_properties* before) {
  return ChangeQueue(queue, bits, enable, before, [&](cl_command_queue_properties changed) {
    return next(queue, changed, enable, before);
  });
}

// The profiler's events hold on to their queue and context, so finished ones are let go first.
template <class Next, class Object>
cl_int Describes(const Next& next, Object object, cl_uint name, size_t size, void* value,
                 size_t* size_out) {
  const auto describe = [&] { return next(object, name, size, value, size_out); };
  if (name == CL_QUEUE_REFERENCE_COUNT || name == CL_CONTEXT_REFERENCE_COUNT) {
    Harvester::Get().Collect(/*thorough=*/true);
  }
  if constexpr (std::is_same_v<Object, cl_command_queue>) {
    return DescribeQueue(object, name, size, value, size_out, describe);
  } else if constexpr (std::is_same_v<Object, cl_event>) {
    if (name == CL_EVENT_REFERENCE_COUNT) {
      return CountReferences(object, static_cast<cl_uint*>(value), describe);
    }
  }
  return describe();
}

struct Taps {
  template <Name kName, class Next, class... Args>
  static auto Run(const Next& next, Args... args) {
    constexpr std::string_view kCall = kName.view();
    if constexpr (kCall == "clEnqueueNDRangeKernel" || kCall == "clEnqueueTask" ||
                  kCall == "clEnqueueNativeKernel" || kCall == "clEnqueueCommandBufferKHR") {
      return Launches(next, args...);
    } else if constexpr (kName.Starts("clCreateCommandQueue")) {
      return CreatesQueue(next, args...);
    } else if constexpr (kCall == "clCreateCommandBufferKHR" ||
                         kCall == "clRemapCommandBufferKHR") {
      const cl_command_buffer_khr buffer = next(args...);
      const auto* queues = std::get<const cl_command_queue*>(std::tuple(args...));
      if (buffer != nullptr && queues != nullptr) CreatedCommandBuffer(buffer, queues[0]);
      return buffer;
    } else if constexpr (kCall == "clSetCommandQueueProperty") {
      return ChangesQueue(next, args...);
    } else if constexpr (kCall == "clGetCommandQueueInfo" || kCall == "clGetContextInfo" ||
                         kCall == "clGetEventInfo") {
      return Describes(next, args...);
    } else if constexpr (kCall == "clGetEventProfilingInfo") {
      const bool hidden = IsTimedInSecret(std::get<0>(std::tuple(args...)));
      return hidden ? CL_PROFILING_INFO_NOT_AVAILABLE : next(args...);
    } else if constexpr (kName.Starts("clGetExtensionFunctionAddress")) {
      return WrapExtension(LastOf(args...), next(args...));
    } else if constexpr (kCall == "clReleaseCommandQueue" || kCall == "clReleaseContext") {
      Harvester::Get().Collect();
      return next(args...);
    } else if constexpr (kCall == "clFinish" || kCall == "clWaitForEvents" ||
                         kName.Starts("clEnqueueRead") || kName.Has("Map")) {
      const auto result = next(args...);
      Harvester::Get().Collect();
      return result;
    } else {
      return next(args...);
    }
  }

  template <class... Args>
  static void Prepare([[maybe_unused]] int& spare, Args&... args) {
    if constexpr (std::is_same_v<Last<Args...>, cl_int*>) {
      if (LastOf(args...) == nullptr) LastOf(args...) = &spare;
    }
  }

  template <class Result, class... Args>
  static void Explain(LoggedCall& call, Result result, [[maybe_unused]] Args... args) {
    if constexpr (std::is_pointer_v<Result>) {
      call.product = Value(result);
      if constexpr (std::is_same_v<Last<Args...>, cl_int*>) call.code = *LastOf(args...);
    } else {
      call.code = result;
      if constexpr (std::is_same_v<Last<Args...>, cl_event*>) {
        const cl_event* event = LastOf(args...);
        if (result == CL_SUCCESS && event != nullptr) call.product = Value(*event);
      }
    }
    if (call.code) call.code_name = ResultName(*call.code);
  }
};

}  // namespace
}  // namespace weir::profile::opencl

void* weir::profile::FindOpenClTap(std::string_view name) {
#define WEIR_TYPED(symbol, ...) WEIR_TAP(opencl::Taps, symbol, decltype(&::symbol))
#define WEIR_UNTYPED(symbol, count) WEIR_TAP(opencl::Taps, symbol, opencl::Untyped<count>)
  const TapRow rows[] = {WEIR_OPENCL_DISPATCH(WEIR_TYPED) WEIR_OPENCL_EXTENSIONS(WEIR_TYPED)
                             WEIR_OPENCL_OTHER_EXTENSIONS(WEIR_TYPED)
                                 WEIR_OPENCL_UNTYPED_EXTENSIONS(WEIR_UNTYPED)};
  return TapIn(rows, name);
}
