#ifndef WEIR_INTERPOSER_CUDA_LANE_H_
#define WEIR_INTERPOSER_CUDA_LANE_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "absl/time/time.h"
#include "interposer/tenant/cost_estimate.h"

namespace weir::cuda {

// A stream's two words of pinned host memory. They hold positions in the stream, modulo 2^32.
//
// A gate at position p (even) is "write p to `reached`, then wait until `released` is at least p".
// A seal at p (odd) only writes: all before it is complete, and all after it has a gate of its own.
// Positions are about twice the count of commands, so `reached` also measures progress.
struct alignas(16) Words {
  std::atomic<uint32_t> reached;
  std::atomic<uint32_t> released;
};

// The shadow queue of one stream: where its gates are, and how far the device has come.
class Lane {
 public:
  explicit Lane(Words& words) : words_(words) {
    words_.reached.store(position_);
    words_.released.store(position_);
  }

  enum Operation { kLaunch, kOtherCommand, kSeal };

  // Counts an operation as under way. True if it may join the open batch; otherwise the caller
  // asks the board for a new one first. Either way the caller ends it with Leave.
  bool Enter() { return entered_.fetch_add(1) < batch_end_.load(); }
  void Leave(Operation operation) { left_[operation].fetch_add(1); }

  bool HasRoom() const { return entered_.load(std::memory_order_relaxed) < batch_end_.load(); }

  // Names all that has been submitted, for Board::Complete. Zero while a call is under way.
  uint64_t Ticket() const {
    const uint64_t left = left_[kLaunch].load() + left_[kOtherCommand].load() + left_[kSeal].load();
    return entered_.load() == left ? left : 0;
  }

 protected:
  Words& words() const { return words_; }

  // The device may yet write to an abandoned lane's words.
  bool abandoned() const { return abandoned_; }

 private:
  friend class Board;

  uint64_t Reached() const {
    return position_ - static_cast<uint32_t>(position_ - words_.reached.load());
  }

  Words& words_;
  std::atomic<uint64_t> entered_{0};
  std::array<std::atomic<uint64_t>, 3> left_{};
  std::atomic<uint64_t> batch_end_{0};

  // Under the board's lock.
  bool active_ = false;
  bool abandoned_ = false;
  bool may_be_waiting_ = false;
  uint64_t position_ = 1;  // Of the newest gate or seal.
  uint64_t released_ = 1;
  uint64_t tallied_launches_ = 0;
  uint64_t tallied_others_ = 0;
  uint64_t sealed_ticket_ = 0;
  uint64_t probed_ticket_ = 0;
  uint64_t measured_count_ = 0;
  absl::Time measured_at_;
  CostEstimate cost_;
};

}  // namespace weir::cuda

#endif  // WEIR_INTERPOSER_CUDA_LANE_H_
