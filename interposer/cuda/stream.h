#ifndef WEIR_INTERPOSER_CUDA_STREAM_H_
#define WEIR_INTERPOSER_CUDA_STREAM_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "interposer/cuda/api.h"
#include "interposer/cuda/context.h"
#include "interposer/cuda/device.h"
#include "interposer/cuda/lane.h"

namespace weir::cuda {

// One of the program's streams: puts its lane's gates and seals into the real stream. Thread-safe.
// No lock is held while the program's own call runs.
//
// weir adds to a stream only on the program's threads, right before a call of the program's. An
// operation on the legacy stream orders all blocking streams, so one that was added at
// any other moment could make two kernels that need each other wait for each other.
class Stream final : public Lane, public std::enable_shared_from_this<Stream> {
 public:
  // `handle` is a created stream, CU_STREAM_LEGACY or CU_STREAM_PER_THREAD.
  Stream(std::shared_ptr<Context> context, CUstream handle, const Context::Slot& slot);
  ~Stream();

  Context& context() const { return *context_; }
  Device& device() const { return context_->device(); }
  CUstream handle() const { return handle_; }

  // Call before a command. False if it is being captured and will not run now. Otherwise it now
  // stands behind a gate, and the caller calls Submitted after the real call.
  bool Submitting() {
    if (!HasRoom() && IsCapturing()) return false;
    if (!Enter()) StartBatch();
    return true;
  }
  void Submitted(bool launch) {
    if (handle_ == CU_STREAM_PER_THREAD) MarkTail();
    Leave(launch ? kLaunch : kOtherCommand);
    if (retired()) [[unlikely]]
      device().board().CountLate(*this);
  }

  // The stream is about to wait for something or be captured. Hold Device::PauseProber.
  void Seal();

  // The handle is about to lose its meaning. Hold Device::PauseProber.
  void Retire() { retired_.store(true); }
  bool retired() const { return retired_.load(); }

  // On the prober's thread: asks the driver whether all that `ticket` names is complete.
  void Probe(uint64_t ticket);

  // Opens its gates for good and forgets it, after this error from the driver.
  void GiveUp(CUresult error);

 private:
  bool IsCapturing() const;
  void StartBatch();
  CUresult PlaceGate(uint64_t position) const;
  void MarkTail() const;
  void SealNeighbors();
  void SealAlone();

  const std::shared_ptr<Context> context_;
  const CUstream handle_;
  std::atomic<bool> retired_{false};
  const uint64_t thread_;
  Context::Slot slot_;
  // The legacy stream, or one that it synchronizes with.
  bool ordered_ = false;
  // The other side has been used since this stream's last command. Only then was a seal in order.
  std::atomic<bool> crossed_{false};
  std::mutex placing_;
};

}  // namespace weir::cuda

#endif  // WEIR_INTERPOSER_CUDA_STREAM_H_
