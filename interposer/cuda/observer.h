// What the profiler sees of weir's records of contexts and streams. It is in another library, so a
// change here needs a new profile::kAbiVersion.

#ifndef WEIR_INTERPOSER_CUDA_OBSERVER_H_
#define WEIR_INTERPOSER_CUDA_OBSERVER_H_

#include <atomic>
#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "interposer/cuda/api.h"

namespace weir::cuda {

// Tells a stream from all others. A created stream is known by its handle alone. A default one also
// needs its context, and a per-thread one its thread.
struct StreamId {
  CUstream handle = nullptr;
  CUcontext context = nullptr;
  uint64_t thread = 0;

  auto operator<=>(const StreamId&) const = default;
};

struct PinnedWord {
  std::atomic<uint32_t>* on_host;
  CUdeviceptr on_device;
};

// Thread-safe.
class ObservedContext {
 public:
  virtual CUcontext handle() const = 0;
  virtual CUdevice ordinal() const = 0;

  // The word is the caller's for the life of the context. Nothing if the driver will not pin
  // memory.
  virtual std::optional<PinnedWord> TakeWord() = 0;

  // The observer's own data for this context, from `make` the first time.
  virtual std::shared_ptr<void> Attachment(absl::FunctionRef<std::shared_ptr<void>()> make) = 0;

 protected:
  ~ObservedContext() = default;
};

struct ObservedStream {
  StreamId id;
  std::shared_ptr<ObservedContext> context;
};

// Hears of the end of contexts, on the program's thread that ends them.
class ContextObserver {
 public:
  // They are probably about to end. This is the last chance to wait for their work.
  virtual void BeforeEnd(std::span<const CUcontext> contexts) = 0;

  // Runs `call`, which may end contexts. Meanwhile the observer must make no call on any.
  virtual void WhilePaused(absl::FunctionRef<void()> call) = 0;

  // The observer must make no more calls on them, or on what it made in them.
  virtual void Forget(std::span<const CUcontext> contexts) = 0;

 protected:
  ~ContextObserver() = default;
};

}  // namespace weir::cuda

#endif  // WEIR_INTERPOSER_CUDA_OBSERVER_H_
