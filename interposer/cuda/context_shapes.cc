#include "interposer/cuda/context_shapes.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <shared_mutex>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "interposer/cuda/driver.h"
#include "interposer/hook/guest.h"
#include "interposer/hook/lookup.h"
#include "interposer/memory/allocations.h"

namespace weir::cuda {
namespace {

constinit std::atomic<ContextObserver*> the_observer{nullptr};

struct PrimaryContext {
  // Held over each retain, release and reset, since the handle can come back at once.
  Mutex mutex;
  // The retains that weir has seen, less the releases. Libraries may have others, so only the
  // driver knows which release is the last.
  int references ABSL_GUARDED_BY(mutex) = 0;
};

PrimaryContext& PrimaryOf(CUdevice ordinal) {
  struct Table {
    Mutex mutex;
    std::map<CUdevice, PrimaryContext> by_ordinal ABSL_GUARDED_BY(mutex);
  };
  auto& table = PerProcess<Table>();
  const MutexLock lock(table.mutex);
  return table.by_ordinal[ordinal];
}

// Spans a call that may destroy these contexts of one device. Their gates work until it is over,
// since the driver waits for their work.
class Teardown {
 public:
  // `likely` says whether the call is expected to destroy them.
  Teardown(std::vector<std::shared_ptr<Context>> contexts, bool likely)
      : contexts_(std::move(contexts)), observer_(empty() ? nullptr : the_observer.load()) {
    if (likely && observer_ != nullptr) observer_->BeforeEnd(Handles());
    for (const auto& context : contexts_) {
      if (context->backend() != nullptr) backend_ = context->backend();
    }
    if (backend_ != nullptr) poller_paused_ = backend_->PausePoller();
  }
  Teardown(const Teardown&) = delete;
  Teardown& operator=(const Teardown&) = delete;

  ~Teardown() {
    if (!forgotten_ || backend_ == nullptr) return;
    for (const auto& context : contexts_) {
      if (context->backend() == nullptr) continue;
      for (const auto& work : UnfinishedIn(*context)) backend_->gates().Abandon(*work.stream);
    }
    backend_->tenant().Progressed();
  }

  bool empty() const { return contexts_.empty(); }

  // For a call of which only the result tells whether the contexts have ended.
  void WithObserverPaused(absl::FunctionRef<void()> call) {
    observer_ != nullptr ? observer_->WhilePaused(call) : call();
  }

  // The contexts are certain to end, or have just ended.
  void Forget() {
    forgotten_ = true;
    if (observer_ != nullptr) observer_->Forget(Handles());
    for (const auto& context : contexts_) {
      ForgetContext(context->handle());
      if (backend_ != nullptr) Single<Allocations>().RemoveAllOf(context->handle());
    }
  }

 private:
  std::vector<CUcontext> Handles() const {
    std::vector<CUcontext> handles(contexts_.size());
    std::ranges::transform(contexts_, handles.begin(), &Context::handle);
    return handles;
  }

  const std::vector<std::shared_ptr<Context>> contexts_;
  ContextObserver* const observer_;
  CudaBackend* backend_ = nullptr;
  std::shared_lock<std::shared_mutex> poller_paused_;
  bool forgotten_ = false;
};

template <class Destroy>
CUresult EndContext(CUcontext handle, Destroy destroy) {
  if (handle == nullptr) return destroy();
  const std::shared_ptr<Context> context = FindContext(handle);
  if (context == nullptr) {
    ForgetContext(handle);
    return destroy();
  }
  Teardown teardown({context}, /*likely=*/true);
  teardown.Forget();
  return destroy();
}

}  // namespace

void SetContextObserver(ContextObserver* observer) { the_observer.store(observer); }

CUresult EndsContext::Call(decltype(&cuCtxDestroy_v2) real, CUcontext handle) {
  return EndContext(handle, [&] { return real(handle); });
}

CUresult EndsContext::Call(decltype(&cuGreenCtxDestroy) real, CUgreenCtx handle) {
  // Not among Driver's calls: early CUDA 12 drivers have no green contexts.
  const auto convert = reinterpret_cast<decltype(&cuCtxFromGreenCtx)>(
      FindBeside(reinterpret_cast<void*>(real), "cuCtxFromGreenCtx"));
  CUcontext context = nullptr;
  if (convert != nullptr) convert(&context, handle);
  return EndContext(context, [&] { return real(handle); });
}

CUresult RetainsPrimary::Call(decltype(&cuDevicePrimaryCtxRetain) real, CUcontext* made,
                              CUdevice ordinal) {
  {
    PrimaryContext& primary = PrimaryOf(ordinal);
    const MutexLock lock(primary.mutex);
    if (const CUresult result = real(made, ordinal); result != CUDA_SUCCESS) return result;
    ++primary.references;
  }
  if (FindContext(*made) == nullptr) CudaBackend::Join(ordinal);
  return CUDA_SUCCESS;
}

CUresult ReleasesPrimary::Call(decltype(&cuDevicePrimaryCtxRelease_v2) real, CUdevice ordinal) {
  PrimaryContext& primary = PrimaryOf(ordinal);
  const MutexLock lock(primary.mutex);
  primary.references = std::max(0, primary.references - 1);
  Teardown teardown(PrimaryAndGreenContexts(ordinal), /*likely=*/primary.references == 0);
  CUresult result = CUDA_SUCCESS;
  teardown.WithObserverPaused([&] {
    result = real(ordinal);
    unsigned flags = 0;
    int active = 1;
    if (!teardown.empty()) driver().cuDevicePrimaryCtxGetState(ordinal, &flags, &active);
    if (active == 0) teardown.Forget();
  });
  return result;
}

CUresult ResetsPrimary::Call(decltype(&cuDevicePrimaryCtxReset_v2) real, CUdevice ordinal) {
  const MutexLock lock(PrimaryOf(ordinal).mutex);
  Teardown teardown(PrimaryAndGreenContexts(ordinal), /*likely=*/true);
  teardown.Forget();
  return real(ordinal);
}

}  // namespace weir::cuda
