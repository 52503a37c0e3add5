#ifndef WEIR_INTERPOSER_CUDA_DRIVER_H_
#define WEIR_INTERPOSER_CUDA_DRIVER_H_

#include "interposer/cuda/api.h"

namespace weir::cuda {

// Every CUDA 12 and 13 driver has all of these.
#define WEIR_DRIVER_CALLS(X)      \
  X(cuCtxGetCurrent)              \
  X(cuCtxGetDevice)               \
  X(cuCtxPopCurrent_v2)           \
  X(cuCtxPushCurrent_v2)          \
  X(cuDeviceGetName)              \
  X(cuDeviceGetUuid_v2)           \
  X(cuDevicePrimaryCtxGetState)   \
  X(cuDeviceTotalMem_v2)          \
  X(cuEventCreate)                \
  X(cuEventQuery)                 \
  X(cuEventRecord)                \
  X(cuMemHostGetDevicePointer_v2) \
  X(cuMemHostRegister_v2)         \
  X(cuStreamBatchMemOp_v2)        \
  X(cuStreamGetCtx)               \
  X(cuStreamGetFlags)             \
  X(cuStreamIsCapturing)          \
  X(cuStreamQuery)                \
  X(cuStreamWriteValue32_v2)      \
  X(cuThreadExchangeStreamCaptureMode)

// The calls that weir makes for itself. They go to the driver directly, past any other interposer.
struct Driver {
#define WEIR_MEMBER(name) decltype(&::name) name;
  WEIR_DRIVER_CALLS(WEIR_MEMBER)
#undef WEIR_MEMBER

  // Null until the program has loaded a driver that has them all.
  static const Driver* Get();
};

// For callers that know the driver to be loaded, as any that has a Context does.
inline const Driver& driver() { return *Driver::Get(); }

// Makes a context current for weir's own calls, and exempts them from any capture in global mode.
class ScopedContext {
 public:
  explicit ScopedContext(CUcontext context);
  ScopedContext(const ScopedContext&) = delete;
  ScopedContext& operator=(const ScopedContext&) = delete;
  ~ScopedContext();

 private:
  bool pushed_ = false;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace weir::cuda

#endif  // WEIR_INTERPOSER_CUDA_DRIVER_H_
