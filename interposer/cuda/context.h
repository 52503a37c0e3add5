#ifndef WEIR_INTERPOSER_CUDA_CONTEXT_H_
#define WEIR_INTERPOSER_CUDA_CONTEXT_H_

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "base/mutex.h"
#include "interposer/cuda/api.h"
#include "interposer/cuda/observer.h"
#include "interposer/cuda/shadow_stream.h"

namespace weir::cuda {

class CudaBackend;

// What weir keeps in one of the program's contexts: the pinned memory of its streams' gate words.
// Thread-safe. It outlives the real context, and its destructor makes no driver call.
class Context final : public ObservedContext {
 public:
  // What one stream borrows.
  struct Slot {
    GateWords* words = nullptr;
    CUdeviceptr on_device = 0;
    CUevent event = nullptr;  // Made by the first borrower that needs one.
  };

  Context(CUcontext handle, CUdevice ordinal, CudaBackend* backend)
      : handle_(handle), ordinal_(ordinal), backend_(backend) {}
  ~Context();

  CUcontext handle() const override { return handle_; }
  CUdevice ordinal() const override { return ordinal_; }
  std::optional<PinnedWord> TakeWord() override;
  std::shared_ptr<void> Attachment(absl::FunctionRef<std::shared_ptr<void>()> make) override
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Null if the context is not scheduled: it was first seen while the process was inert.
  CudaBackend* backend() const { return backend_; }

  void NoteBlockingStream() { has_blocking_streams_.store(true); }
  bool has_blocking_streams() const { return has_blocking_streams_.load(); }

  // On the poller's thread: the error that a faulted kernel has left, or success.
  CUresult Fault() const;

  // Nothing if the driver will not pin memory.
  std::optional<Slot> Borrow() ABSL_LOCKS_EXCLUDED(mutex_);
  void Return(const Slot& slot) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  bool Grow() ABSL_LOCKS_EXCLUDED(mutex_);

  const CUcontext handle_;
  const CUdevice ordinal_;
  CudaBackend* const backend_;
  std::atomic<bool> has_blocking_streams_{false};

  Mutex mutex_;
  std::vector<GateWords*> blocks_ ABSL_GUARDED_BY(mutex_);
  std::vector<Slot> free_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<void> attachment_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir::cuda

#endif  // WEIR_INTERPOSER_CUDA_CONTEXT_H_
