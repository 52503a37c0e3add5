// The CUDA side's shadow queues. The board opens and closes the gates of one device's lanes and
// reads their progress, all through words of host memory. It never calls the driver, so the threads
// that take grants may use it. The program's threads and the prober (device.h) make the driver
// calls, and tell the board what they learned.

#ifndef WEIR_INTERPOSER_CUDA_BOARD_H_
#define WEIR_INTERPOSER_CUDA_BOARD_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/time/time.h"
#include "interposer/cuda/lane.h"

namespace weir::cuda {

class Board {
 public:
  struct Batch {
    // Where to place its gate. Zero: it needs none.
    uint64_t gate = 0;
    uint64_t end = 0;
    uint64_t closings = 0;
  };

  struct Work {
    std::shared_ptr<Lane> lane;
    uint64_t ticket;
  };

  struct State {
    bool pending = false;
    bool running = false;
    bool open = true;
    // Changes whenever the device passes a gate or a seal, or the program starts a burst.
    uint64_t progress = 0;
    // Totals over all lanes, past ones included.
    uint64_t launches = 0;
    uint64_t commands = 0;
  };

  // The four calls below are for one thread at a time on each lane.
  //
  // Plans a batch for a command that Lane::Enter turned away. Once the gate is in the stream,
  // Admit lets later commands join.
  Batch Plan(const std::shared_ptr<Lane>& lane, absl::Duration length, absl::Time now);
  void Admit(Lane& lane, const Batch& batch);

  // Both end the open batch, as the stream is about to wait for something, be captured, or go away.
  // If Seal returns a position, the caller writes that in the stream and then calls Lane::Leave.
  void EndBatch(Lane& lane);
  uint64_t Seal(Lane& lane);

  // All that `ticket` names is complete. Returns whether the board still has work.
  bool Complete(Lane& lane, uint64_t ticket, absl::Time now);

  // Opens the lane's gates for good, and stops watching it.
  void Abandon(Lane& lane);

  // Counts the commands of a lane that the board may no longer be watching.
  void CountLate(Lane& lane);

  // Whether the lane has work; and work whose end only the driver can tell.
  bool IsActive(const Lane& lane);
  bool NeedsProbe(const Lane& lane);

  // The lanes that have work.
  std::vector<Work> Unfinished();

  // Those worth asking the driver about: past their last gate and, unless `eager`, with no new
  // command since the previous call.
  std::vector<Work> Probeworthy(bool eager);

  void Open(absl::Time now);
  void Close(absl::Time now);
  State Look(absl::Time now);

 private:
  void Measure(Lane& lane, uint64_t count, absl::Time now) const;
  void Tally(Lane& lane);
  bool Finish(Lane& lane, uint64_t ticket, absl::Time now);
  static void Release(Lane& lane, uint64_t position);
  void DropFinished();

  std::mutex mutex_;
  bool open_ = true;
  uint64_t closings_ = 0;
  uint64_t launches_ = 0;
  uint64_t others_ = 0;
  std::vector<std::shared_ptr<Lane>> active_;
};

}  // namespace weir::cuda

#endif  // WEIR_INTERPOSER_CUDA_BOARD_H_
