#include "interposer/profile/harvester.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "interposer/hook/guest.h"
#include "interposer/profile/recorder.h"

namespace weir::profile {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMostUnfinished = 1 << 17;
constexpr std::chrono::milliseconds kPoll(5);
constexpr std::chrono::milliseconds kEagerPoll(1);
constexpr std::chrono::milliseconds kLongestAwait(2000);

// The thread that is polling may be stuck in a driver, behind a launch that this one must unblock.
constexpr std::chrono::milliseconds kLongestTurn(1000);

}  // namespace

Harvester& Harvester::Get() { return PerProcess<Harvester>(); }

bool Harvester::HasRoom() { return count_.load() < kMostUnfinished; }

void Harvester::Add(const Lane& lane, uint64_t ticket, std::unique_ptr<Measurement> measurement) {
  {
    const std::lock_guard lock(arriving_);
    arrivals_.emplace_back(lane, Item{ticket, std::move(measurement)});
    ++count_;
  }
  if (!started_.exchange(true)) Start();
  // exit() destroys its thread's own objects before it runs any handler. Waiting there comes ahead
  // of the destructors of a compiler that a CPU driver still needs for its unfinished kernels.
  struct Lookout {
    ~Lookout() { Get().Exit(); }
  };
  if (ThreadId() == getpid()) {
    static thread_local const Lookout lookout;
  }
}

void Harvester::Start() {
  StartThread("weir-profile", [this] { Run(); });
  // The driver registered its exit handlers before its first launch, so this one runs first.
  std::atexit([] { Get().Exit(); });
}

void Harvester::Run() {
  while (true) {
    const Clock::time_point start = Clock::now();
    {
      const auto paused = Pause();
      if (exiting_.load()) return;
      Collect(/*thorough=*/true);
    }
    // A long backlog on an out-of-order queue must not cost a whole core.
    const Clock::duration rest = 4 * (Clock::now() - start);
    std::this_thread::sleep_for(std::clamp<Clock::duration>(rest, kPoll, 20 * kPoll));
  }
}

// Launches from later exit handlers are still collected when the program waits for them.
void Harvester::Exit() {
  if (exiting_.exchange(true)) return;
  Await([](const Lane&) { return true; });
}

void Harvester::TakeArrivals() {
  const std::lock_guard lock(arriving_);
  for (auto& [lane, item] : arrivals_) lanes_[lane].push_back(std::move(item));
  arrivals_.clear();
}

void Harvester::Collect(bool thorough) {
  if (count_.load() == 0) return;
  const std::unique_lock lock(polling_, kLongestTurn);
  if (!lock) return;
  TakeArrivals();
  // Destroyed after the loop, which a callback must not enter again midway.
  std::vector<std::unique_ptr<Measurement>> ended;
  for (auto& [lane, items] : lanes_) {
    auto item = items.begin();
    for (; item != items.end(); ++item) {
      if (std::optional<Outcome> outcome = item->measurement->Poll()) {
        outcome->ticket = item->ticket;
        ring().Write(*outcome);
        ended.push_back(std::move(item->measurement));
      } else if (lane.ordered || !thorough) {
        break;
      }
    }
    items.erase(std::remove_if(items.begin(), item, [](Item& i) { return !i.measurement; }), item);
  }
  std::erase_if(lanes_, [](const auto& entry) { return entry.second.empty(); });
  count_ -= ended.size();
}

void Harvester::Await(const Lanes& lanes) {
  const Clock::time_point deadline = Clock::now() + kLongestAwait;
  while (true) {
    {
      const std::unique_lock lock(polling_, kLongestTurn);
      if (!lock) return;
      Collect(/*thorough=*/true);
      if (std::ranges::none_of(lanes_, lanes, &decltype(lanes_)::value_type::first)) return;
    }
    if (Clock::now() > deadline) return;
    std::this_thread::sleep_for(kEagerPoll);
  }
}

void Harvester::Abandon(const Lanes& lanes) {
  const auto paused = Pause();
  TakeArrivals();
  std::erase_if(lanes_, [&](const auto& entry) {
    if (!lanes(entry.first)) return false;
    for (const Item& item : entry.second) ring().Write(Outcome{.ticket = item.ticket});
    count_ -= entry.second.size();
    return true;
  });
}

}  // namespace weir::profile
