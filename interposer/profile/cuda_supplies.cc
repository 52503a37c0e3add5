#include "interposer/profile/cuda_supplies.h"

namespace weir::profile {
namespace {

template <class T>
T Pop(std::vector<T>& spare) {
  const T last = spare.back();
  spare.pop_back();
  return last;
}

}  // namespace

std::shared_ptr<CudaSupplies> CudaSupplies::Of(cuda::ObservedContext& context) {
  return std::static_pointer_cast<CudaSupplies>(
      context.Attachment([&context] { return std::make_shared<CudaSupplies>(context); }));
}

CudaSupplies::CudaSupplies(const cuda::ObservedContext& context)
    : context_(context.handle()), device_{.index = context.ordinal()} {
  WEIR_CU(cuDeviceGetName)(device_.name.data(), int{sizeof device_.name}, device_.index);
}

CUevent CudaSupplies::TakeEvent() {
  {
    const MutexLock lock(mutex_);
    if (!events_.empty()) return Pop(events_);
  }
  CUevent event = nullptr;
  return WEIR_CU(cuEventCreate)(&event, CU_EVENT_DEFAULT) == CUDA_SUCCESS ? event : nullptr;
}

void CudaSupplies::Return(CUevent event) {
  const MutexLock lock(mutex_);
  if (event != nullptr) events_.push_back(event);
}

std::optional<cuda::PinnedWord> CudaSupplies::TakeWord(cuda::ObservedContext& context) {
  {
    const MutexLock lock(mutex_);
    if (!words_.empty()) return Pop(words_);
  }
  return context.TakeWord();
}

void CudaSupplies::Return(cuda::PinnedWord word) {
  const MutexLock lock(mutex_);
  words_.push_back(word);
}

}  // namespace weir::profile
