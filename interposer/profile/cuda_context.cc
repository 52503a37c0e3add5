#include "interposer/profile/cuda_context.h"

#include <sys/mman.h>

#include <map>
#include <set>

#include "interposer/profile/harvester.h"

namespace weir::profile::cuda {
namespace {

constexpr size_t kPageBytes = 4096;

struct Registry {
  std::mutex mutex;
  std::map<CUcontext, std::shared_ptr<Context>> contexts;
  std::map<CUdevice, int> primary_references;

  // Pages are never unmapped, in case the driver still has one registered.
  std::mutex pages_mutex;
  std::vector<void*> spare_pages;
};

template <class T>
std::optional<T> Pop(std::mutex& mutex, std::vector<T>& spare) {
  const std::lock_guard lock(mutex);
  if (spare.empty()) return std::nullopt;
  const T last = spare.back();
  spare.pop_back();
  return last;
}

void* PinPage() {
  const auto pin = [](void* page) {
    return WEIR_CU(cuMemHostRegister_v2)(page, kPageBytes, CU_MEMHOSTREGISTER_DEVICEMAP) ==
           CUDA_SUCCESS;
  };
  auto& registry = PerProcess<Registry>();
  if (const auto spare = Pop(registry.pages_mutex, registry.spare_pages); spare && pin(*spare)) {
    return *spare;
  }
  // Shared, so that a fork does not move it from under the device.
  void* page = mmap(nullptr, kPageBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return page != MAP_FAILED && pin(page) ? page : nullptr;
}

// Some contexts that may be about to end.
class Doomed {
 public:
  explicit Doomed(absl::FunctionRef<bool(const Context&)> chosen) {
    auto& registry = PerProcess<Registry>();
    const std::lock_guard lock(registry.mutex);
    for (const auto& [handle, context] : registry.contexts) {
      if (chosen(*context)) handles_.insert(handle);
    }
  }

  void Await() const { Harvester::Get().Await(Lanes()); }

  void Forget() const {
    Harvester::Get().Abandon(Lanes());
    auto& registry = PerProcess<Registry>();
    const std::lock_guard lock(registry.mutex);
    std::erase_if(registry.contexts,
                  [this](const auto& row) { return handles_.contains(row.first); });
  }

  CUresult End(Ending end) const {
    Await();
    Forget();
    return end();
  }

 private:
  Harvester::Lanes Lanes() const {
    return [this](const Lane& lane) { return handles_.contains(lane.owner); };
  }

  std::set<const void*> handles_;
};

// Green contexts end with the primary one. Any other context there just starts afresh.
Doomed AllOn(CUdevice ordinal) {
  return Doomed([ordinal](const Context& context) { return context.device().index == ordinal; });
}

int CountPrimary(CUdevice ordinal, int change) {
  auto& registry = PerProcess<Registry>();
  const std::lock_guard lock(registry.mutex);
  int& count = registry.primary_references[ordinal];
  return count = std::max(0, count + change);
}

}  // namespace

Entered::Entered(CUcontext context) {
  WEIR_CU(cuThreadExchangeStreamCaptureMode)(&mode_);
  CUcontext current = nullptr;
  WEIR_CU(cuCtxGetCurrent)(&current);
  pushed_ = current != context && WEIR_CU(cuCtxPushCurrent_v2)(context) == CUDA_SUCCESS;
}

Entered::~Entered() {
  CUcontext popped = nullptr;
  if (pushed_) WEIR_CU(cuCtxPopCurrent_v2)(&popped);
  WEIR_CU(cuThreadExchangeStreamCaptureMode)(&mode_);
}

std::shared_ptr<Context> Context::Meet(CUcontext handle) {
  auto& registry = PerProcess<Registry>();
  std::unique_lock lock(registry.mutex);
  if (const auto known = registry.contexts.find(handle); known != registry.contexts.end()) {
    return known->second;
  }
  lock.unlock();
  const auto fresh = std::make_shared<Context>(handle);
  lock.lock();
  return registry.contexts.try_emplace(handle, fresh).first->second;
}

Context::Context(CUcontext handle) : handle_(handle), page_(PinPage()) {
  WEIR_CU(cuCtxGetDevice)(&device_.index);
  WEIR_CU(cuDeviceGetName)(device_.name.data(), int{sizeof device_.name}, device_.index);
  CUdeviceptr on_device = 0;
  if (page_ == nullptr ||
      WEIR_CU(cuMemHostGetDevicePointer_v2)(&on_device, page_, 0U) != CUDA_SUCCESS) {
    return;
  }
  auto* on_host = static_cast<std::atomic<uint32_t>*>(page_);
  for (size_t i = 0; i < kPageBytes / sizeof(uint32_t); ++i) {
    words_.push_back({on_host + i, on_device + i * sizeof(uint32_t)});
  }
}

Context::~Context() {
  auto& registry = PerProcess<Registry>();
  const std::lock_guard lock(registry.pages_mutex);
  if (page_ != nullptr) registry.spare_pages.push_back(page_);
}

CUevent Context::TakeEvent() {
  CUevent event = Pop(mutex_, events_).value_or(nullptr);
  if (event != nullptr) return event;
  return WEIR_CU(cuEventCreate)(&event, CU_EVENT_DEFAULT) == CUDA_SUCCESS ? event : nullptr;
}

std::optional<Context::Word> Context::TakeWord() { return Pop(mutex_, words_); }

void Context::Return(Word word) {
  const std::lock_guard lock(mutex_);
  words_.push_back(word);
}

void Context::Return(CUevent event) {
  const std::lock_guard lock(mutex_);
  if (event != nullptr) events_.push_back(event);
}

CUresult EndContext(CUcontext handle, Ending end) {
  return Doomed([handle](const Context& context) { return context.handle() == handle; }).End(end);
}

CUresult ResetPrimary(CUdevice ordinal, Ending reset) { return AllOn(ordinal).End(reset); }

void RetainedPrimary(CUdevice ordinal) { CountPrimary(ordinal, 1); }

// Libraries retain and release the primary context freely. Only the driver knows which release is
// the last, so the count decides no more than whether to wait.
CUresult ReleasePrimary(CUdevice ordinal, Ending release) {
  const Doomed doomed = AllOn(ordinal);
  if (CountPrimary(ordinal, -1) == 0) doomed.Await();
  const auto paused = Harvester::Get().Pause();
  const CUresult result = release();
  unsigned flags = 0;
  int active = 0;
  WEIR_CU(cuDevicePrimaryCtxGetState)(ordinal, &flags, &active);
  if (active == 0) doomed.Forget();
  return result;
}

}  // namespace weir::profile::cuda
