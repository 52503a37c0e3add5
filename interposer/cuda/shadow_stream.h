#ifndef WEIR_INTERPOSER_CUDA_SHADOW_STREAM_H_
#define WEIR_INTERPOSER_CUDA_SHADOW_STREAM_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "absl/time/time.h"
#include "interposer/tenant/cost_estimate.h"

namespace weir::cuda {

// A stream's two words of pinned host memory. They hold positions in the stream, modulo 2^32.
//
// A gate at position p (even) is "write p to `reached`, then wait until `released` is at least p".
// An end mark at p (odd) only writes p: all before it is then complete, and whatever follows it has
// a gate of its own. A position is about twice the count of commands before it, so `reached` also
// measures progress.
struct alignas(16) GateWords {
  std::atomic<uint32_t> reached;
  std::atomic<uint32_t> released;
};

// weir's record of one stream: where its gates are, and how far the device has come. The program's
// threads count their commands here with no lock. The rest belongs to DeviceGates.
class ShadowStream {
 public:
  explicit ShadowStream(GateWords& words) : words_(words) {
    words_.reached.store(record_.position);
    words_.released.store(record_.position);
  }

  enum Operation { kLaunch, kOtherCommand, kEndMark };

  // Counts an operation as under way. True if it may join the open batch; otherwise the caller
  // plans a new one first. Either way the caller ends it with Leave.
  bool Enter() { return entered_.fetch_add(1) < batch_end_.load(); }
  void Leave(Operation operation) { left_[operation].fetch_add(1); }

  bool HasRoom() const { return entered_.load(std::memory_order_relaxed) < batch_end_.load(); }

  // How many operations are in the stream, for DeviceGates::Complete. Zero while one is under way.
  uint64_t SubmittedCount() const {
    const uint64_t left =
        left_[kLaunch].load() + left_[kOtherCommand].load() + left_[kEndMark].load();
    return entered_.load() == left ? left : 0;
  }

 protected:
  // Whether the device may yet write to the words. It takes no lock, so only a destructor may ask.
  bool abandoned() const { return record_.phase == Phase::kAbandoned; }

 private:
  friend class DeviceGates;

  //   kIdle <-- a command / its work is complete --> kActive
  //     |                                               |
  //     +------------------> kAbandoned <---------------+   its context faulted or ended
  enum class Phase { kIdle, kActive, kAbandoned };

  struct Record {
    Phase phase = Phase::kIdle;
    // The stream may be waiting for something that is not a command, such as an event.
    bool may_be_waiting = false;
    // Of the newest gate or end mark.
    uint64_t position = 1;
    uint64_t released = 1;
    // What is already in the device's totals.
    uint64_t counted_launches = 0;
    uint64_t counted_others = 0;
    // SubmittedCount() at the newest end mark, and when the poller last looked.
    uint64_t count_at_mark = 0;
    uint64_t count_at_poll = 0;
    // The operations that `cost` has seen end, and when.
    uint64_t measured_count = 0;
    absl::Time measured_at;
    CostEstimate cost;
  };

  GateWords& words_;
  std::atomic<uint64_t> entered_{0};
  std::array<std::atomic<uint64_t>, 3> left_{};
  std::atomic<uint64_t> batch_end_{0};

  // Reached only through DeviceGates::RecordOf, which requires that object's lock.
  Record record_;
};

}  // namespace weir::cuda

#endif  // WEIR_INTERPOSER_CUDA_SHADOW_STREAM_H_
