// What the profiler keeps in each CUDA context: events, and the words of its start gates.

#ifndef WEIR_INTERPOSER_PROFILE_CUDA_CONTEXT_H_
#define WEIR_INTERPOSER_PROFILE_CUDA_CONTEXT_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "interposer/cuda/api.h"
#include "interposer/profile/recorder.h"

#define WEIR_CU(name) WEIR_DRIVER(name, CUDA_ERROR_NOT_SUPPORTED)

namespace weir::profile::cuda {

// Makes a context current for the profiler's calls, and exempts them from captures in global mode.
class Entered {
 public:
  explicit Entered(CUcontext context);
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;
  ~Entered();

 private:
  bool pushed_ = false;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

class Context {
 public:
  // A word of pinned memory. Its value only ever grows, so a gate once open stays open.
  struct Word {
    std::atomic<uint32_t>* on_host;
    CUdeviceptr on_device;
  };

  // These three need the context Entered.
  static std::shared_ptr<Context> Meet(CUcontext handle);
  explicit Context(CUcontext handle);
  CUevent TakeEvent();

  ~Context();

  CUcontext handle() const { return handle_; }
  const Device& device() const { return device_; }

  std::optional<Word> TakeWord();
  void Return(Word word);
  void Return(CUevent event);

 private:
  const CUcontext handle_;
  Device device_;
  void* page_ = nullptr;
  std::mutex mutex_;
  std::vector<Word> words_;
  std::vector<CUevent> events_;
};

// Each makes a call that ends contexts, or may. Their times are collected first, and their events
// are never touched again.
using Ending = absl::FunctionRef<CUresult()>;
CUresult EndContext(CUcontext handle, Ending end);
CUresult ResetPrimary(CUdevice ordinal, Ending reset);
CUresult ReleasePrimary(CUdevice ordinal, Ending release);

void RetainedPrimary(CUdevice ordinal);

}  // namespace weir::profile::cuda

#endif  // WEIR_INTERPOSER_PROFILE_CUDA_CONTEXT_H_
