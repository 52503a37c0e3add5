// A wrapper for every OpenCL function, and hooks for the extensions that libweir.so has none for.

#include <tuple>

#include "interposer/opencl/calls.h"
#include "interposer/opencl/memory_shapes.h"
#include "interposer/profile/opencl.h"
#include "interposer/profile/opencl_calls.h"
#include "interposer/profile/opencl_shapes.h"
#include "interposer/profile/pending_timings.h"
#include "interposer/profile/wrapper.h"

namespace weir::opencl::rows {

template <size_t... kIndex>
auto UntypedFunction(std::index_sequence<kIndex...>)
    -> cl_int (*)(std::tuple_element_t<kIndex - kIndex, std::tuple<profile::Word>>...);
template <size_t kCount>
using Untyped = decltype(UntypedFunction(std::make_index_sequence<kCount>()));

#define WEIR_TYPED_ROW(name, ...) WEIR_ROW(name, decltype(&::name), __VA_ARGS__)
#define WEIR_UNTYPED_ROW(name, count) WEIR_ROW(name, Untyped<count>, Forwards)
WEIR_OPENCL_CORE(WEIR_TYPED_ROW)
WEIR_OPENCL_EXTENSIONS(WEIR_TYPED_ROW)
WEIR_OPENCL_OTHER_CORE(WEIR_TYPED_ROW)
WEIR_OPENCL_OTHER_EXTENSIONS(WEIR_TYPED_ROW)
WEIR_OPENCL_UNTYPED_EXTENSIONS(WEIR_UNTYPED_ROW)

}  // namespace weir::opencl::rows

namespace weir::profile {
namespace {

#define WEIR_HOOK(name, ...) {#name, &Hook<opencl::rows::row_##name>::Wrap},
constexpr Export kExtensions[] = {WEIR_OPENCL_OTHER_EXTENSIONS(WEIR_HOOK)
                                      WEIR_OPENCL_UNTYPED_EXTENSIONS(WEIR_HOOK)};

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

OpenClLaunch LaunchOf(cl_command_queue, cl_kernel kernel, cl_uint dimensions, const size_t*,
                      const size_t* global, const size_t* local, cl_uint, Waits, cl_event*) {
  return {.kernel = kernel, .dimensions = dimensions, .global = global, .local = local};
}

OpenClLaunch LaunchOf(cl_command_queue, cl_kernel kernel, cl_uint, Waits, cl_event*) {
  static constexpr size_t kOne = 1;
  return {.kernel = kernel, .dimensions = 1, .global = &kOne, .local = &kOne};
}

OpenClLaunch LaunchOf(cl_uint count, cl_command_queue* queues, cl_command_buffer_khr buffer,
                      cl_uint wait_count, Waits wait_list, cl_event*) {
  return {.buffer = buffer,
          .substitute = count > 0 && queues != nullptr ? queues[0] : nullptr,
          .wait_count = wait_count,
          .wait_list = wait_list};
}

template <class... Rest>
OpenClLaunch LaunchOf(cl_command_queue, void (*)(void*), Rest...) {
  return {};
}

template <class Next, class... Args>
cl_int Timed(const Next& next, Args... args) {
  const auto timed = [](auto real, Args... passed) {
    return TimeLaunch(LaunchOf(passed...), LastOf(passed...), [&](cl_event* event) {
      LastOf(passed...) = event;
      return real(passed...);
    });
  };
  return next.Through(timed, args...);
}

struct OpenClApi {
  template <class Next, class... Args>
  static auto Run(opencl::Shape, const Next& next, Args... args) {
    return next(args...);
  }

  template <class Next, class... Args>
  static cl_int Run(opencl::Launches, const Next& next, Args... args) {
    return Timed(next, args...);
  }

  template <class Next, class... Args>
  static cl_int Run(opencl::Replays, const Next& next, Args... args) {
    return Timed(next, args...);
  }

  // After these two the program has seen work end, so it may now exit and expect the times.
  template <class Next, class... Args>
  static cl_int Run(opencl::Awaits, const Next& next, Args... args) {
    const cl_int result = next(args...);
    PendingTimings::Get().Collect();
    return result;
  }

  template <size_t kBlocking, class Next, class... Args>
    requires(kBlocking != 0)
  static auto Run(opencl::MayBlock<kBlocking>, const Next& next, Args... args) {
    const auto result = next(args...);
    if (std::get<kBlocking>(std::tuple(args...)) != CL_FALSE) PendingTimings::Get().Collect();
    return result;
  }

  template <class Next, class Properties>
  static cl_command_queue Run(opencl::CreatesQueue, const Next& next, cl_context context,
                              cl_device_id device, Properties properties, cl_int* error) {
    return CreateQueue(device, properties,
                       [&](Properties changed) { return next(context, device, changed, error); });
  }

  template <class Next>
  static cl_int Run(opencl::ChangesQueue, const Next& next, cl_command_queue queue,
                    cl_command_queue_properties bits, cl_bool enable,
                    cl_command_queue_properties* before) {
    return ChangeQueue(queue, bits, enable, before, [&](cl_command_queue_properties changed) {
      return next(queue, changed, enable, before);
    });
  }

  // The profiler's events hold on to their queue and context, so finished ones are let go first.
  template <class Object>
  static constexpr bool kHeldByEvents =
      std::is_same_v<Object, cl_command_queue> || std::is_same_v<Object, cl_context>;

  template <class Next, class Object>
  static cl_int Run(opencl::ReleasesObject, const Next& next, Object object) {
    if (kHeldByEvents<Object>) PendingTimings::Get().Collect();
    return next(object);
  }

  template <cl_uint kReferenceCount, class Next, class Object>
  static cl_int Run(opencl::QueriesObject<kReferenceCount>, const Next& next, Object object,
                    cl_uint name, size_t size, void* value, size_t* size_out) {
    const auto query = [&] { return next(object, name, size, value, size_out); };
    if (kHeldByEvents<Object> && name == kReferenceCount)
      PendingTimings::Get().Collect(/*thorough=*/true);
    if constexpr (std::is_same_v<Object, cl_command_queue>) {
      return DescribeQueue(object, name, size, value, size_out, query);
    }
    if (!std::is_same_v<Object, cl_event> || name != kReferenceCount) return query();
    // The shape leaves the profiler's reference out of the count, so that must not go meanwhile.
    cl_int result = CL_SUCCESS;
    PendingTimings::Get().WhilePaused([&] { result = query(); });
    return result;
  }

  template <class Next, class... Args>
  static cl_int Run(opencl::QueriesEventTimes, const Next& next, cl_event event, Args... args) {
    const auto queue = FindQueue(QueueOf(event));
    return queue != nullptr && queue->hidden ? CL_PROFILING_INFO_NOT_AVAILABLE
                                             : next(event, args...);
  }

  template <class Next, class... Args>
  static void* Run(opencl::FindsExtension, const Next& next, Args... args) {
    return WrapExtension(LastOf(args...), next(args...));
  }

  template <class... Args>
  static void Prepare([[maybe_unused]] int& spare, Args&... args) {
    if constexpr (std::is_same_v<Last<Args...>, cl_int*>) {
      if (LastOf(args...) == nullptr) LastOf(args...) = &spare;
    }
  }

  template <class Shape, class Result, class... Args>
  static void Explain(Shape, LoggedCall& call, Result result, [[maybe_unused]] Args... args) {
    call.is_query = std::is_base_of_v<opencl::Queries, Shape>;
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

void* FindOpenClWrapper(std::string_view name) {
#define WEIR_NAMED(symbol, ...) WEIR_WRAPPER(OpenClApi, opencl::rows, symbol)
  const NamedWrapper wrappers[] = {WEIR_OPENCL_CORE(WEIR_NAMED) WEIR_OPENCL_EXTENSIONS(WEIR_NAMED)
                                       WEIR_OPENCL_OTHER_CORE(WEIR_NAMED)
                                           WEIR_OPENCL_OTHER_EXTENSIONS(WEIR_NAMED)
                                               WEIR_OPENCL_UNTYPED_EXTENSIONS(WEIR_NAMED)};
  return FindIn(wrappers, name);
}

}  // namespace weir::profile
