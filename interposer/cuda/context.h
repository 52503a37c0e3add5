#ifndef WEIR_INTERPOSER_CUDA_CONTEXT_H_
#define WEIR_INTERPOSER_CUDA_CONTEXT_H_

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "interposer/cuda/api.h"
#include "interposer/cuda/lane.h"

namespace weir::cuda {

class Device;

// What weir keeps in one of the program's contexts: the pinned memory of its streams' words.
// Thread-safe. It outlives the real context, and its destructor makes no driver call.
class Context {
 public:
  // What one stream borrows.
  struct Slot {
    Words* words = nullptr;
    CUdeviceptr on_device = 0;
    CUevent event = nullptr;  // Made by the first borrower that needs one.
  };

  Context(CUcontext handle, CUdevice ordinal, Device& device)
      : handle_(handle), ordinal_(ordinal), device_(device) {}
  ~Context();

  CUcontext handle() const { return handle_; }
  CUdevice ordinal() const { return ordinal_; }
  Device& device() const { return device_; }

  void NoteBlockingStream() { has_blocking_streams_.store(true); }
  bool has_blocking_streams() const { return has_blocking_streams_.load(); }

  // On the prober's thread: the error that a faulted kernel has left, or success.
  CUresult Fault() const;

  // Nothing if the driver will not pin memory.
  std::optional<Slot> Borrow();
  void Return(const Slot& slot);

 private:
  bool Grow();

  const CUcontext handle_;
  const CUdevice ordinal_;
  Device& device_;
  std::atomic<bool> has_blocking_streams_{false};

  std::mutex mutex_;
  std::vector<Words*> blocks_;
  std::vector<Slot> free_;
};

}  // namespace weir::cuda

#endif  // WEIR_INTERPOSER_CUDA_CONTEXT_H_
