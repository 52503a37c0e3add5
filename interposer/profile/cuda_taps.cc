// A tap for each row of the scheduler's CUDA table.

#include <list>
#include <tuple>

#include "interposer/profile/cuda_context.h"
#include "interposer/profile/cuda_stopwatch.h"
#include "interposer/profile/harvester.h"
#include "interposer/profile/tap.h"

namespace weir::profile::cuda {
namespace {

// One overload for each launch call's parameters.

template <class... Parameters>
Request Ask(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x,
            unsigned y, unsigned z, unsigned shared, CUstream stream, Parameters...) {
  return {stream, function, nullptr, {grid_x, grid_y, grid_z}, {x, y, z}, shared};
}

template <class Config>
Request Ask(const Config* config, CUfunction function, void**, void**) {
  if (config == nullptr) return {};
  return Ask(function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
             config->blockDimY, config->blockDimZ, config->sharedMemBytes, config->hStream);
}

Request Ask(CUgraphExec graph, CUstream stream) { return {.stream = stream, .graph = graph}; }

// The calls from before CUDA 4, whose group size is set beforehand and cannot be asked for.
Request Ask(CUfunction function, int width = 1, int height = 1, CUstream stream = nullptr) {
  return Ask(function, width, height, 1, 0, 0, 0, 0, stream);
}

Request OnNull(CUstream null, Request request) {
  if (request.stream == nullptr) request.stream = null;
  return request;
}

CUresult LaunchOnDevices(decltype(&cuLaunchCooperativeKernelMultiDevice) real,
                         CUDA_LAUNCH_PARAMS* launches, unsigned count, unsigned flags) {
  std::list<Stopwatch> watches;
  for (unsigned i = 0; launches != nullptr && i < count; ++i) {
    watches.emplace_back(
        OnNull(CU_STREAM_LEGACY, Ask(launches + i, launches[i].function, nullptr, nullptr)));
  }
  const CUresult result = real(launches, count, flags);
  for (Stopwatch& watch : watches) watch.Stop(result == CUDA_SUCCESS);
  return result;
}

CUcontext ContextOf(CUcontext context) { return context; }

CUcontext ContextOf(CUgreenCtx green) {
  CUcontext context = nullptr;
  WEIR_CU(cuCtxFromGreenCtx)(&context, green);
  return context;
}

struct Taps {
  template <Name kName, class Next, class... Args>
  static CUresult Run(const Next& next, Args... args) {
    [[maybe_unused]] const auto proceed = [&] { return next(args...); };
    if constexpr (kName.Has("MultiDevice")) {
      return next.Through(&LaunchOnDevices, args...);
    } else if constexpr (kName.Has("Launch") && !kName.Has("HostFunc")) {
      const auto timed = [](auto real, Args... passed) {
        Stopwatch watch(
            OnNull(kName.Has("_ptsz") ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY, Ask(passed...)));
        const CUresult result = real(passed...);
        watch.Stop(result == CUDA_SUCCESS);
        return result;
      };
      return next.Through(timed, args...);
    } else if constexpr (kName.Has("CtxDestroy") || kName.Has("CtxDetach")) {
      return EndContext(ContextOf(args...), proceed);
    } else if constexpr (kName.Has("PrimaryCtxReset")) {
      return ResetPrimary(args..., proceed);
    } else if constexpr (kName.Has("PrimaryCtxRelease")) {
      return ReleasePrimary(args..., proceed);
    } else {
      const CUresult result = next(args...);
      if constexpr (kName.Has("PrimaryCtxRetain")) {
        if (result == CUDA_SUCCESS) RetainedPrimary(std::get<1>(std::tuple(args...)));
      } else if constexpr (kName.Has("Synchronize") || kName.Has("Query") ||
                           (kName.Starts("cuMemcpy") && !kName.Has("Async"))) {
        if (result != CUDA_ERROR_NOT_READY) Harvester::Get().Collect();
      }
      return result;
    }
  }

  static void Explain(LoggedCall& call, CUresult result) {
    call.code = result;
    if (WEIR_CU(cuGetErrorName)(result, &call.code_name) != CUDA_SUCCESS) call.code_name = nullptr;
  }

  // A call that makes something writes it through its first parameter.
  template <class First, class... Rest>
  static void Explain(LoggedCall& call, CUresult result, First first, Rest...) {
    Explain(call, result);
    using Made = std::remove_pointer_t<First>;
    if constexpr (std::is_pointer_v<First> && std::is_scalar_v<Made> && !std::is_const_v<Made>) {
      const bool is_list = call.name.find("Batch") != std::string_view::npos;
      if (result == CUDA_SUCCESS && first != nullptr && !is_list) call.product = Value(*first);
    }
  }
};

}  // namespace
}  // namespace weir::profile::cuda

void* weir::profile::FindCudaTap(std::string_view name) {
#define WEIR_ONE(symbol, ...) WEIR_TAP(cuda::Taps, symbol, decltype(&::symbol))
#define WEIR_BOTH(symbol, suffix, ...) WEIR_ONE(symbol) WEIR_ONE(symbol##suffix)
  const TapRow rows[] = {
#include "interposer/cuda/table.inc"
  };
  return TapIn(rows, name);
}
