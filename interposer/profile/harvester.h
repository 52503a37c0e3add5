// Keeps the launches whose times are not known yet, and writes each time to the ring once the
// device has it. A thread of its own polls them; the program's threads also collect after each
// wait, so that a process which then dies at once has lost nothing.

#ifndef WEIR_INTERPOSER_PROFILE_HARVESTER_H_
#define WEIR_INTERPOSER_PROFILE_HARVESTER_H_

#include <atomic>
#include <compare>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "interposer/profile/records.h"

namespace weir::profile {

class Measurement {
 public:
  virtual ~Measurement() = default;

  // Nothing while the launch is unfinished. The ticket need not be set.
  virtual std::optional<Outcome> Poll() = 0;
};

// A stream or a queue.
struct Lane {
  // The CUDA context, if any.
  const void* owner = nullptr;
  const void* handle = nullptr;
  // Whether its launches end in order, so that only the oldest need be asked about.
  bool ordered = true;

  auto operator<=>(const Lane&) const = default;
};

class Harvester {
 public:
  using Lanes = std::function<bool(const Lane&)>;

  static Harvester& Get();

  // Whether to measure another launch. A bound keeps memory and the driver's events in check.
  bool HasRoom();
  void Add(const Lane& lane, uint64_t ticket, std::unique_ptr<Measurement> measurement);

  // Unless `thorough`, it stops at each lane's first unfinished launch.
  void Collect(bool thorough = false);

  // Collects until these lanes are empty, for two seconds at most: their work may never end.
  void Await(const Lanes& lanes);

  // No other thread polls or destroys a measurement while this is held.
  std::unique_lock<std::recursive_timed_mutex> Pause() { return std::unique_lock(polling_); }

  // Forgets these lanes without asking the driver. Their rows stay unfinished.
  void Abandon(const Lanes& lanes);

 private:
  struct Item {
    uint64_t ticket;
    std::unique_ptr<Measurement> measurement;
  };
  using Items = std::deque<Item>;

  void Start();
  void Run();
  void Exit();
  void TakeArrivals();

  // Never held over a driver call, so that a launch does not wait for a poll.
  std::mutex arriving_;
  std::vector<std::pair<Lane, Item>> arrivals_;
  std::atomic<size_t> count_{0};
  std::atomic<bool> started_{false};
  std::atomic<bool> exiting_{false};

  // Recursive, since releasing an OpenCL event may run a callback of the program's.
  std::recursive_timed_mutex polling_;
  std::map<Lane, Items> lanes_;
};

}  // namespace weir::profile

#endif  // WEIR_INTERPOSER_PROFILE_HARVESTER_H_
