#include "interposer/profile/pending_timings.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "absl/time/clock.h"
#include "base/clock.h"
#include "interposer/hook/guest.h"
#include "interposer/profile/recorder.h"

namespace weir::profile {
namespace {

constexpr size_t kMostUnfinished = 1 << 17;
constexpr absl::Duration kPoll = absl::Milliseconds(5);
constexpr absl::Duration kEagerPoll = absl::Milliseconds(1);
constexpr absl::Duration kLongestAwait = absl::Seconds(2);

// The thread that is polling may be stuck in a driver, behind a launch that this one must unblock.
constexpr absl::Duration kLongestWaitForLock = absl::Seconds(1);

}  // namespace

PendingTimings& PendingTimings::Get() { return PerProcess<PendingTimings>(); }

bool PendingTimings::HasRoom() { return count_.load() < kMostUnfinished; }

void PendingTimings::Add(const QueueKey& queue, uint64_t ticket,
                         std::unique_ptr<Measurement> measurement) {
  if (measurement == nullptr) {
    return ring().Write(Outcome{.ticket = ticket, .timing = Timing::kUntimed});
  }
  {
    const MutexLock lock(arriving_);
    arrivals_.emplace_back(queue, Item{ticket, std::move(measurement)});
    ++count_;
  }
  if (!started_.exchange(true)) Start();
  // Ahead of the destructors of a compiler that a CPU driver still needs for unfinished kernels.
  RunFirstAtExit([] { Get().Exit(); });
}

void PendingTimings::Start() {
  StartThread("weir-profile", [this] { Run(); });
  // The driver registered its exit handlers before its first launch, so this one runs first.
  std::atexit([] { Get().Exit(); });
}

void PendingTimings::Run() {
  while (!exiting_.load()) {
    const absl::Time start = MonotonicNow();
    polling_.Lock();
    if (!exiting_.load()) PollAll(/*thorough=*/true);
    polling_.Unlock();
    // A long backlog on an out-of-order queue must not cost a whole core.
    absl::SleepFor(std::clamp(4 * (MonotonicNow() - start), kPoll, 20 * kPoll));
  }
}

// Launches from later exit handlers are still collected when the program waits for them.
void PendingTimings::Exit() {
  if (exiting_.exchange(true)) return;
  Await([](const QueueKey&) { return true; });
}

void PendingTimings::TakeArrivals() {
  const MutexLock lock(arriving_);
  for (auto& [queue, item] : arrivals_) queues_[queue].push_back(std::move(item));
  arrivals_.clear();
}

void PendingTimings::PollAll(bool thorough) {
  TakeArrivals();
  // Destroyed after the loop, which a callback must not enter again midway.
  std::vector<std::unique_ptr<Measurement>> ended;
  for (auto& [queue, items] : queues_) {
    auto item = items.begin();
    for (; item != items.end(); ++item) {
      if (std::optional<Outcome> outcome = item->measurement->Poll()) {
        outcome->ticket = item->ticket;
        ring().Write(*outcome);
        ended.push_back(std::move(item->measurement));
      } else if (queue.in_order || !thorough) {
        break;
      }
    }
    items.erase(std::remove_if(items.begin(), item, [](Item& i) { return !i.measurement; }), item);
  }
  std::erase_if(queues_, [](const auto& entry) { return entry.second.empty(); });
  count_ -= ended.size();
}

void PendingTimings::Collect(bool thorough) {
  if (count_.load() == 0 || !polling_.TryLockFor(kLongestWaitForLock)) return;
  PollAll(thorough);
  polling_.Unlock();
}

void PendingTimings::Await(QueueFilter chosen) {
  const absl::Time deadline = MonotonicNow() + kLongestAwait;
  while (polling_.TryLockFor(kLongestWaitForLock)) {
    PollAll(/*thorough=*/true);
    const bool done = std::ranges::none_of(std::views::keys(queues_), chosen);
    polling_.Unlock();
    if (done || MonotonicNow() > deadline) return;
    absl::SleepFor(kEagerPoll);
  }
}

void PendingTimings::Abandon(QueueFilter chosen) {
  polling_.Lock();
  TakeArrivals();
  std::erase_if(queues_, [&](const auto& entry) {
    if (!chosen(entry.first)) return false;
    for (const Item& item : entry.second) ring().Write(Outcome{.ticket = item.ticket});
    count_ -= entry.second.size();
    return true;
  });
  polling_.Unlock();
}

void PendingTimings::WhilePaused(absl::FunctionRef<void()> call) {
  polling_.Lock();
  call();
  polling_.Unlock();
}

}  // namespace weir::profile
