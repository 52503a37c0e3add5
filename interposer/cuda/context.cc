#include "interposer/cuda/context.h"

#include <sys/mman.h>

#include <cstddef>

#include "interposer/cuda/driver.h"
#include "interposer/hook/guest.h"

namespace weir::cuda {
namespace {

constexpr size_t kBlockSlots = 1024;
constexpr size_t kBlockBytes = kBlockSlots * sizeof(GateWords);

// The memory is weir's own and is only lent to the driver, so that a gate can be opened at any
// moment, even while its context is being destroyed. It is never unmapped: if the driver had kept
// the address registered, the program could not later register memory of its own there.
class Blocks {
 public:
  GateWords* Take() ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    if (!spare_.empty()) {
      GateWords* block = spare_.back();
      spare_.pop_back();
      return block;
    }
    // Shared, so that a fork does not move the parent's pages from under the device.
    void* block =
        mmap(nullptr, kBlockBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return block != MAP_FAILED ? static_cast<GateWords*>(block) : nullptr;
  }

  void Keep(GateWords* block) ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    spare_.push_back(block);
  }

 private:
  Mutex mutex_;
  std::vector<GateWords*> spare_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

Context::~Context() {
  for (GateWords* block : blocks_) PerProcess<Blocks>().Keep(block);
}

// The asking thread's own stream is empty, and is part of no capture.
CUresult Context::Fault() const {
  const ScopedContext own(handle_);
  const CUresult result = driver().cuStreamQuery(CU_STREAM_PER_THREAD);
  const bool about_capture = result >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
                             result <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  return result == CUDA_ERROR_NOT_READY || about_capture ? CUDA_SUCCESS : result;
}

bool Context::Grow() {
  const ScopedContext own(handle_);
  GateWords* block = nullptr;
  CUresult result = CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
  for (int tries = 0; tries < 8 && result == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED; ++tries) {
    block = PerProcess<Blocks>().Take();
    if (block == nullptr) return false;
    result = driver().cuMemHostRegister_v2(block, kBlockBytes, CU_MEMHOSTREGISTER_DEVICEMAP);
  }
  CUdeviceptr on_device = 0;
  if (result == CUDA_SUCCESS) result = driver().cuMemHostGetDevicePointer_v2(&on_device, block, 0);
  if (result != CUDA_SUCCESS) {
    PerProcess<Blocks>().Keep(block);
    return false;
  }
  const MutexLock lock(mutex_);
  blocks_.push_back(block);
  for (size_t i = kBlockSlots; i-- > 0;) {
    free_.push_back({.words = block + i, .on_device = on_device + i * sizeof(GateWords)});
  }
  return true;
}

std::optional<Context::Slot> Context::Borrow() {
  do {
    const MutexLock lock(mutex_);
    if (!free_.empty()) {
      const Slot slot = free_.back();
      free_.pop_back();
      return slot;
    }
  } while (Grow());
  return std::nullopt;
}

std::optional<PinnedWord> Context::TakeWord() {
  const std::optional<Slot> slot = Borrow();
  if (!slot) return std::nullopt;
  return PinnedWord{&slot->words->released, slot->on_device + offsetof(GateWords, released)};
}

// `make` may call the driver, so it runs with no lock held. Of two results, the first stays.
std::shared_ptr<void> Context::Attachment(absl::FunctionRef<std::shared_ptr<void>()> make) {
  {
    const MutexLock lock(mutex_);
    if (attachment_ != nullptr) return attachment_;
  }
  const std::shared_ptr<void> made = make();
  const MutexLock lock(mutex_);
  if (attachment_ == nullptr) attachment_ = made;
  return attachment_;
}

void Context::Return(const Slot& slot) {
  const MutexLock lock(mutex_);
  free_.push_back(slot);
}

}  // namespace weir::cuda
