#ifndef WEIR_INTERPOSER_CUDA_STREAM_H_
#define WEIR_INTERPOSER_CUDA_STREAM_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "base/mutex.h"
#include "interposer/cuda/api.h"
#include "interposer/cuda/context.h"
#include "interposer/cuda/cuda_backend.h"
#include "interposer/cuda/shadow_stream.h"

namespace weir::cuda {

// One of the program's streams: puts gates and end marks into the real stream. Thread-safe.
// No lock is held while the program's own call runs.
//
// weir adds to a stream only on the program's threads, right before a call of the program's. An
// operation on the legacy stream orders all blocking streams, so one that was added at
// any other moment could make two kernels that need each other wait for each other.
class Stream final : public ShadowStream, public std::enable_shared_from_this<Stream> {
 public:
  // The context must have a backend.
  Stream(std::shared_ptr<Context> context, const StreamId& id, const Context::Slot& slot);
  ~Stream();

  const std::shared_ptr<Context>& context() const { return context_; }
  CudaBackend& backend() const { return *context_->backend(); }

  // Call before a command. False if it is being captured and will not run now. Otherwise it now
  // stands behind a gate, and the caller calls Submitted after the real call.
  bool Submitting() {
    if (!HasRoom() && IsCapturing()) return false;
    if (!Enter()) StartBatch();
    return true;
  }
  void Submitted(bool launch) {
    if (handle_ == CU_STREAM_PER_THREAD) RecordTailEvent();
    Leave(launch ? kLaunch : kOtherCommand);
    if (retired()) [[unlikely]]
      backend().gates().CountLate(*this);
  }

  // Adds a write that shows when the work so far is done, as the stream is about to wait for
  // something or be captured. Hold CudaBackend::PausePoller.
  void MarkEnd() ABSL_LOCKS_EXCLUDED(placing_);

  // The handle is about to lose its meaning. Hold CudaBackend::PausePoller.
  void Retire() { retired_.store(true); }
  bool retired() const { return retired_.load(); }

  // On the poller's thread: asks the driver whether the first `submitted` operations are complete.
  void Poll(uint64_t submitted);

  // Opens its gates for good and forgets it, after this error from the driver.
  void GiveUp(CUresult error);

 private:
  bool IsCapturing() const;
  void StartBatch() ABSL_LOCKS_EXCLUDED(placing_);
  CUresult PlaceGate(uint64_t position) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(placing_);
  void RecordTailEvent() const;
  void MarkOtherSide();
  void MarkOwnEnd() ABSL_LOCKS_EXCLUDED(placing_);

  const std::shared_ptr<Context> context_;
  const CUstream handle_;
  std::atomic<bool> retired_{false};
  // The thread that a per-thread stream belongs to, or zero.
  const uint64_t thread_;
  Context::Slot slot_;
  // The legacy stream, or one that it synchronizes with.
  bool blocking_ = false;
  // Since this stream's last batch began, MarkOtherSide has given it an end mark.
  std::atomic<bool> other_side_used_{false};
  // Held while a gate or an end mark goes into the stream, so that their positions are in order.
  Mutex placing_;
};

// Numbers the threads from 1. Unlike a pthread_t, a number is never used again.
uint64_t ThisThread();

}  // namespace weir::cuda

#endif  // WEIR_INTERPOSER_CUDA_STREAM_H_
