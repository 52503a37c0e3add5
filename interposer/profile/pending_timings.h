// Keeps the launches whose times are not known yet, and writes each time to the ring once the
// device has it. A thread of its own polls them; the program's threads also collect after each
// wait, so that a process which then dies at once has lost nothing.

#ifndef WEIR_INTERPOSER_PROFILE_PENDING_TIMINGS_H_
#define WEIR_INTERPOSER_PROFILE_PENDING_TIMINGS_H_

#include <atomic>
#include <compare>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/mutex.h"
#include "interposer/profile/records.h"

namespace weir::profile {

class Measurement {
 public:
  virtual ~Measurement() = default;

  // Nothing while the launch is unfinished. The ticket need not be set.
  virtual std::optional<Outcome> Poll() = 0;
};

// A CUDA stream or an OpenCL queue.
struct QueueKey {
  const void* handle = nullptr;
  // For CUDA: the context, and the thread of a per-thread stream.
  const void* context = nullptr;
  uint64_t thread = 0;
  // Whether its launches end in order, so that only the oldest need be asked about.
  bool in_order = true;

  auto operator<=>(const QueueKey&) const = default;
};

class PendingTimings {
 public:
  using QueueFilter = absl::FunctionRef<bool(const QueueKey&)>;

  static PendingTimings& Get();

  // Whether to measure another launch. A bound keeps memory and the driver's events in check.
  bool HasRoom();

  // With no measurement, the row is written as untimed.
  void Add(const QueueKey& queue, uint64_t ticket, std::unique_ptr<Measurement> measurement)
      ABSL_LOCKS_EXCLUDED(arriving_);

  // Unless `thorough`, it stops at each queue's first unfinished launch.
  void Collect(bool thorough = false);

  // Collects until these queues are empty, for two seconds at most: their work may never end.
  void Await(QueueFilter chosen);

  // Forgets these queues without asking the driver. Their rows stay unfinished.
  void Abandon(QueueFilter chosen);

  // No other thread polls or destroys a measurement while `call` runs.
  void WhilePaused(absl::FunctionRef<void()> call);

 private:
  struct Item {
    uint64_t ticket;
    std::unique_ptr<Measurement> measurement;
  };

  void Start();
  void Run();
  void Exit();
  void TakeArrivals() ABSL_EXCLUSIVE_LOCKS_REQUIRED(polling_) ABSL_LOCKS_EXCLUDED(arriving_);
  void PollAll(bool thorough) ABSL_EXCLUSIVE_LOCKS_REQUIRED(polling_);

  std::atomic<size_t> count_{0};
  std::atomic<bool> started_{false};
  std::atomic<bool> exiting_{false};

  // Never held over a driver call, so that a launch does not wait for a poll.
  Mutex arriving_;
  std::vector<std::pair<QueueKey, Item>> arrivals_ ABSL_GUARDED_BY(arriving_);

  // Recursive, since releasing an OpenCL event may run a callback of the program's.
  RecursiveMutex polling_;
  std::map<QueueKey, std::deque<Item>> queues_ ABSL_GUARDED_BY(polling_);
};

}  // namespace weir::profile

#endif  // WEIR_INTERPOSER_PROFILE_PENDING_TIMINGS_H_
