// Opens and closes the gates of all streams on one device and reads their progress, all through
// words of host memory. It never calls the driver, so the threads that take grants may use it. The
// program's threads and the poller (cuda_backend.h) make the driver calls, and report here what
// they learned.

#ifndef WEIR_INTERPOSER_CUDA_DEVICE_GATES_H_
#define WEIR_INTERPOSER_CUDA_DEVICE_GATES_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/time/time.h"
#include "base/mutex.h"
#include "interposer/cuda/shadow_stream.h"

namespace weir::cuda {

class DeviceGates {
 public:
  struct Batch {
    // Where to place its gate. Zero: it needs none.
    uint64_t gate = 0;
    // The count of operations at which it is full.
    uint64_t end = 0;
    // The calls of Close before it was planned. After one more, nothing may join it.
    uint64_t closings = 0;
  };

  // All that a stream held when its SubmittedCount() was read.
  struct Work {
    std::shared_ptr<ShadowStream> stream;
    uint64_t submitted;
  };

  struct State {
    // As in tenant/backend.h.
    bool pending = false;
    bool running = false;
    bool open = true;
    // Changes whenever the device passes a gate or an end mark, or the program starts a burst.
    uint64_t progress = 0;
    // Totals over all streams, past ones included.
    uint64_t launches = 0;
    uint64_t commands = 0;
  };

  // The four calls below are for one thread at a time on each stream.
  //
  // Plans a batch for a command that ShadowStream::Enter turned away. Once the gate is in the
  // stream, Admit lets later commands join.
  Batch Plan(const std::shared_ptr<ShadowStream>& stream, absl::Duration length, absl::Time now)
      ABSL_LOCKS_EXCLUDED(mutex_);
  void Admit(ShadowStream& stream, const Batch& batch) ABSL_LOCKS_EXCLUDED(mutex_);

  // Both end the open batch, as the stream is about to wait for something, be captured, or go away.
  // If MarkEnd returns a position, the caller writes that in the stream and then calls Leave.
  void EndBatch(ShadowStream& stream) ABSL_LOCKS_EXCLUDED(mutex_);
  uint64_t MarkEnd(ShadowStream& stream) ABSL_LOCKS_EXCLUDED(mutex_);

  // The stream's first `submitted` operations are complete. Returns whether any stream has work.
  bool Complete(ShadowStream& stream, uint64_t submitted, absl::Time now)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Opens the stream's gates for good, and stops watching it.
  void Abandon(ShadowStream& stream) ABSL_LOCKS_EXCLUDED(mutex_);

  // Adds to the totals the commands of a stream that may no longer be watched.
  void CountLate(ShadowStream& stream) ABSL_LOCKS_EXCLUDED(mutex_);

  // Whether the stream has work; and whether it has work whose end only the driver can tell.
  bool IsActive(ShadowStream& stream) ABSL_LOCKS_EXCLUDED(mutex_);
  bool NeedsPoll(ShadowStream& stream) ABSL_LOCKS_EXCLUDED(mutex_);

  // The streams that have work.
  std::vector<Work> Unfinished() ABSL_LOCKS_EXCLUDED(mutex_);

  // Those that are past their last gate and, unless `eager`, have had no new command since the
  // previous call.
  std::vector<Work> WorthPolling(bool eager) ABSL_LOCKS_EXCLUDED(mutex_);

  void Open(absl::Time now) ABSL_LOCKS_EXCLUDED(mutex_);
  void Close(absl::Time now) ABSL_LOCKS_EXCLUDED(mutex_);
  State Look(absl::Time now) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  using Phase = ShadowStream::Phase;
  using Record = ShadowStream::Record;

  Record& RecordOf(ShadowStream& stream) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return stream.record_;
  }
  uint64_t Reached(ShadowStream& stream) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Release(ShadowStream& stream, uint64_t position) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Measure(ShadowStream& stream, uint64_t count, absl::Time now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AddToTotals(ShadowStream& stream) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool Finish(ShadowStream& stream, uint64_t submitted, absl::Time now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void DropFinished() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;
  bool open_ ABSL_GUARDED_BY(mutex_) = true;
  uint64_t closings_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t launches_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t others_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<std::shared_ptr<ShadowStream>> active_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir::cuda

#endif  // WEIR_INTERPOSER_CUDA_DEVICE_GATES_H_
