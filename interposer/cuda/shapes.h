// What the CUDA hooks do around the real call. table.inc gives each function one of these shapes.
//
// A shape's parameter says what the null stream means to the function: most that take a stream have
// a second variant, for programs built with per-thread default streams.

#ifndef WEIR_INTERPOSER_CUDA_SHAPES_H_
#define WEIR_INTERPOSER_CUDA_SHAPES_H_

#include <type_traits>
#include <vector>

#include "interposer/cuda/api.h"
#include "interposer/cuda/device.h"
#include "interposer/cuda/registry.h"
#include "interposer/cuda/stream.h"

namespace weir::cuda {

enum class Null { kLegacy, kPerThread };

struct Shape {
  static constexpr CUresult kNoDriver = CUDA_ERROR_NOT_INITIALIZED;
};

template <class T, class... Args>
inline constexpr bool kTakes = std::disjunction_v<std::is_same<T, Args>...>;

// The argument of type T, or a zero one if there is none.
template <class T, class... Args>
T Pick(Args... args) {
  T picked{};
  [[maybe_unused]] const auto consider = [&picked]<class Arg>([[maybe_unused]] Arg arg) {
    if constexpr (std::is_same_v<T, Arg>) picked = arg;
  };
  (consider(args), ...);
  return picked;
}

// The stream that a call works in. One that names none uses the null stream.
template <Null kNull, class... Args>
Stream* StreamOf(Args... args) {
  auto* handle = Pick<CUstream>(args...);
  if (const auto* config = Pick<const CUlaunchConfig*>(args...)) handle = config->hStream;
  if (handle != nullptr) return FindStream(handle);
  return FindStream(kNull == Null::kLegacy ? CU_STREAM_LEGACY : CU_STREAM_PER_THREAD);
}

// Puts work on the device.
template <Null kNull, bool kLaunch>
struct Submits : Shape {
  template <class Real, class... Args>
  [[gnu::always_inline]] static CUresult Call(Real real, Args... args) {
    Stream* stream = StreamOf<kNull>(args...);
    if (stream == nullptr || !stream->Submitting()) return real(args...);
    const CUresult result = real(args...);
    stream->Submitted(kLaunch && result == CUDA_SUCCESS);
    // A copy that names no stream has often waited for all before it.
    if constexpr (!kLaunch && !kTakes<CUstream, Args...>) stream->device().ProbeSoon();
    return result;
  }
};

template <Null kNull>
using Launches = Submits<kNull, true>;
template <Null kNull>
using Moves = Submits<kNull, false>;

struct LaunchesOnDevices : Shape {
  static CUresult Call(decltype(&cuLaunchCooperativeKernelMultiDevice) real,
                       CUDA_LAUNCH_PARAMS* launches, unsigned count, unsigned flags);
};

// Makes a stream wait for something else, or starts its capture. Either way the end of its work can
// no longer be seen at its next gate, nor asked about, so it is sealed first.
template <Null kNull>
struct Diverts : Shape {
  template <class Real, class... Args>
  static CUresult Call(Real real, Args... args) {
    Stream* stream = StreamOf<kNull>(args...);
    if (stream == nullptr) return real(args...);
    const auto paused = stream->device().PauseProber();
    stream->Seal();
    return real(args...);
  }
};

// Succeeds only once a stream's work is complete.
template <Null kNull>
struct AwaitsStream : Shape {
  template <class Real>
  static CUresult Call(Real real, CUstream handle) {
    Stream* stream = StreamOf<kNull>(handle);
    if (stream == nullptr) return real(handle);
    const Board::Work work[] = {{stream->shared_from_this(), stream->Ticket()}};
    return stream->device().Await(work, [&] { return real(handle); });
  }
};

std::vector<Board::Work> UnfinishedIn(Context& context);

struct AwaitsContext : Shape {
  template <class Real, class... Args>
  static CUresult Call(Real real, Args... args) {
    const auto context = FindContext(Pick<CUcontext>(args...));
    if (context == nullptr) return real(args...);
    return context->device().Await(UnfinishedIn(*context), [&] { return real(args...); });
  }
};

struct AwaitsEvent : Shape {
  static CUresult Call(decltype(&cuEventSynchronize) real, CUevent event);
};

struct EndsStream : Shape {
  static CUresult Call(decltype(&cuStreamDestroy_v2) real, CUstream handle);
};

struct MakesContext : Shape {
  template <class Real, class... Args>
  static CUresult Call(Real real, CUcontext* made, Args... args) {
    const CUresult result = real(made, args...);
    if (result == CUDA_SUCCESS) {
      NoteCreatedContext(*made);
      // The device is the last argument in every version.
      Device::Join(Pick<CUdevice>(args...));
    }
    return result;
  }
};

struct EndsContext : Shape {
  static CUresult Call(decltype(&cuCtxDestroy_v2) real, CUcontext handle);
  static CUresult Call(decltype(&cuGreenCtxDestroy) real, CUgreenCtx handle);
};

struct RetainsPrimary : Shape {
  static CUresult Call(decltype(&cuDevicePrimaryCtxRetain) real, CUcontext* made, CUdevice ordinal);
};

struct ReleasesPrimary : Shape {
  static CUresult Call(decltype(&cuDevicePrimaryCtxRelease_v2) real, CUdevice ordinal);
};

struct ResetsPrimary : Shape {
  static CUresult Call(decltype(&cuDevicePrimaryCtxReset_v2) real, CUdevice ordinal);
};

}  // namespace weir::cuda

#endif  // WEIR_INTERPOSER_CUDA_SHAPES_H_
