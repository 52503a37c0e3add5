// Which Stream and Context stand for the program's handles. Runs on the program's threads. The
// driver reuses handles at once, so each is forgotten before the call that destroys it.

#ifndef WEIR_INTERPOSER_CUDA_REGISTRY_H_
#define WEIR_INTERPOSER_CUDA_REGISTRY_H_

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "interposer/cuda/api.h"
#include "interposer/cuda/context.h"
#include "interposer/cuda/stream.h"

namespace weir::cuda {

namespace registry {

// The stream that this thread found last, which its recent streams keep alive.
struct Last {
  Stream* stream = nullptr;
  CUstream handle = nullptr;
  // Null for a created stream, whose handle means the same in every context.
  CUcontext context = nullptr;
  decltype(&cuCtxGetCurrent) get_current = nullptr;
};
inline constinit thread_local Last last;

Stream* LookUp(CUstream handle);

}  // namespace registry

// The stream behind a created handle, CU_STREAM_LEGACY or CU_STREAM_PER_THREAD; made on first use.
// Null if the driver knows no such stream: the program's call will then get the driver's error.
// It stays valid until this thread's next call here.
inline Stream* FindStream(CUstream handle) {
  const registry::Last& last = registry::last;
  if (last.stream != nullptr && last.handle == handle) [[likely]] {
    CUcontext current = nullptr;
    if (last.context != nullptr) last.get_current(&current);
    if (current == last.context && !last.stream->retired()) return last.stream;
  }
  return registry::LookUp(handle);
}

// Forgets a created stream. Null if weir never met it.
std::shared_ptr<Stream> TakeStream(CUstream handle);

// A null handle means the current context. One that is new to weir gives null, or is met.
std::shared_ptr<Context> FindContext(CUcontext handle);
std::shared_ptr<Context> MeetContext(CUcontext handle);

// The program made this context with cuCtxCreate, so it survives its device's primary context.
void NoteCreatedContext(CUcontext handle);

// Spans a call that destroys contexts. Their gates work until the end, since the driver waits for
// their work.
class Teardown {
 public:
  // For one context, which is forgotten at once.
  explicit Teardown(CUcontext handle);
  // For a device's primary context, which is forgotten only if the caller says Forget.
  explicit Teardown(CUdevice ordinal);
  Teardown(const Teardown&) = delete;
  Teardown& operator=(const Teardown&) = delete;
  ~Teardown();

  bool empty() const { return contexts_.empty(); }
  void Forget();

 private:
  std::vector<std::shared_ptr<Context>> contexts_;
  std::shared_lock<std::shared_mutex> prober_paused_;
  bool forgotten_ = false;
};

// Held around retaining and releasing a primary context, whose handle can come back at once.
std::mutex& PrimaryContextMutex(CUdevice ordinal);

}  // namespace weir::cuda

#endif  // WEIR_INTERPOSER_CUDA_REGISTRY_H_
