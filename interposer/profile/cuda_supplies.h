#ifndef WEIR_INTERPOSER_PROFILE_CUDA_SUPPLIES_H_
#define WEIR_INTERPOSER_PROFILE_CUDA_SUPPLIES_H_

#include <memory>
#include <optional>
#include <vector>

#include "base/mutex.h"
#include "interposer/cuda/observer.h"
#include "interposer/profile/recorder.h"

#define WEIR_CU(name) WEIR_DRIVER(name, CUDA_ERROR_NOT_SUPPORTED)

namespace weir::profile {

// The events and gate words that timers reuse in one context. It hangs on libweir.so's record of
// that context, and its destructor makes no driver call. Thread-safe.
class CudaSupplies {
 public:
  static std::shared_ptr<CudaSupplies> Of(cuda::ObservedContext& context);

  explicit CudaSupplies(const cuda::ObservedContext& context);

  CUcontext context() const { return context_; }
  const DeviceLabel& device() const { return device_; }

  // Needs the context to be current. Null if the driver makes no more.
  CUevent TakeEvent() ABSL_LOCKS_EXCLUDED(mutex_);
  void Return(CUevent event) ABSL_LOCKS_EXCLUDED(mutex_);

  // A word's value must only ever grow, so that a gate once open stays open. That is why a word
  // comes back here, and never goes back to the context.
  std::optional<cuda::PinnedWord> TakeWord(cuda::ObservedContext& context)
      ABSL_LOCKS_EXCLUDED(mutex_);
  void Return(cuda::PinnedWord word) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  const CUcontext context_;
  DeviceLabel device_;

  Mutex mutex_;
  std::vector<CUevent> events_ ABSL_GUARDED_BY(mutex_);
  std::vector<cuda::PinnedWord> words_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir::profile

#endif  // WEIR_INTERPOSER_PROFILE_CUDA_SUPPLIES_H_
