#include "interposer/opencl/shadow_queue.h"

#include <gtest/gtest.h>

#include <memory>
#include <utility>
#include <vector>

namespace weir::opencl {
namespace {

constexpr Pace kAlone{.batch = absl::Milliseconds(4)};
constexpr Pace kBeneath{.batch = absl::Microseconds(200)};
constexpr Pace kHeld{.held = true, .batch = absl::Microseconds(200)};

// Plays the Gatekeeper and the driver.
struct Bench {
  explicit Bench(bool in_order) : queue(in_order) {}

  Run& Begin(const Pace& pace, Needs needs = {}) {
    if (!queue.NeedsGate(pace, needs)) return queue.Add(pace, std::move(needs), now);
    return queue.AddBehind({.key = nullptr, .barrier = nullptr, .serial = ++gates}, queue.calls(),
                           std::move(needs), now);
  }

  void Submit(const Pace& pace, int count, const EventRef& awaited = nullptr) {
    for (int i = 0; i < count; ++i) {
      Needs needs;
      if (awaited) needs.events = {awaited};
      Run& run = Begin(pace, std::move(needs));
      queue.Returned(run, events.emplace_back(std::make_shared<Event>()), chores);
    }
  }

  // Lets `time` pass, in which the next `count` commands end. Returns how many are then released.
  int64_t Pass(const Pace& pace, absl::Duration time = absl::ZeroDuration(), int count = 0) {
    now += time;
    for (; count > 0; --count) events.at(ended++)->done = true;
    queue.Retire(pace, now, true, chores);
    while (queue.ShouldOpen(pace)) queue.OpenNext(chores);
    return std::ssize(events) - ended - queue.backlog();
  }

  ShadowQueue queue;
  Chores chores;
  absl::Time now;
  uint64_t gates = 0;
  std::vector<EventRef> events;
  int64_t ended = 0;
};

TEST(ShadowQueue, WorkThatFitsInTheWindowMeetsNoGate) {
  Bench bench(true);
  bench.Submit(kAlone, 32);
  EXPECT_EQ(bench.gates, 0);
  bench.Submit(kAlone, 1);
  EXPECT_EQ(bench.gates, 1);
}

TEST(ShadowQueue, AHoldEndsTheOpenBatch) {
  Bench bench(true);
  bench.Submit(kBeneath, 1);
  bench.Submit(kHeld, 1);
  EXPECT_EQ(bench.Pass(kHeld), 1);
  EXPECT_TRUE(bench.queue.Running(kHeld));
  EXPECT_EQ(bench.Pass(kHeld, absl::Seconds(1), 1), 0);
  EXPECT_FALSE(bench.queue.Running(kHeld));
  EXPECT_TRUE(bench.queue.Pending());
}

TEST(ShadowQueue, TwoBatchesAreAheadOfCompletionHoweverLongTheyTake) {
  Bench bench(true);
  bench.Submit(kHeld, 100);
  EXPECT_EQ(bench.Pass(kBeneath), 8);
  EXPECT_EQ(bench.Pass(kBeneath, absl::Microseconds(200), 4), 8);
  EXPECT_EQ(bench.Pass(kBeneath, absl::Seconds(60)), 8);
}

TEST(ShadowQueue, LongCommandsGoOneAtATimeBeneathAHigherTenant) {
  Bench bench(true);
  bench.Submit(kBeneath, 1);
  bench.Pass(kBeneath, absl::Milliseconds(1), 1);
  bench.Submit(kBeneath, 10);
  EXPECT_EQ(bench.Pass(kBeneath), 1);
  EXPECT_EQ(bench.Pass(kBeneath, absl::Milliseconds(1), 1), 1);
  EXPECT_EQ(bench.Pass(kAlone), 5);
}

TEST(ShadowQueue, TimeSpentHeldIsNotDeviceTime) {
  Bench bench(true);
  bench.Submit(kHeld, 4);
  bench.Pass(kHeld, absl::Seconds(1));
  bench.Pass(kBeneath);
  bench.Pass(kBeneath, absl::Microseconds(100), 4);
  bench.Submit(kBeneath, 100);
  EXPECT_EQ(bench.Pass(kBeneath), 16);
}

TEST(ShadowQueue, WorkBehindTheProgramsEventIsNotPending) {
  Bench bench(true);
  const auto user = std::make_shared<Event>();
  bench.Submit(kBeneath, 1, user);
  bench.Submit(kBeneath, 100);
  EXPECT_EQ(bench.Pass(kBeneath), 8);
  EXPECT_FALSE(bench.queue.Pending());
  EXPECT_EQ(bench.queue.NextToEnd(), nullptr);
  user->done = true;
  EXPECT_TRUE(bench.queue.Running(kBeneath));
}

TEST(ShadowQueue, OutOfOrderGatesOpenOnlyAsFarAsIndependentWork) {
  Bench bench(false);
  const auto user = std::make_shared<Event>();
  bench.Submit(kBeneath, 40, user);
  EXPECT_EQ(bench.Pass(kBeneath), 8);
  bench.Submit(kBeneath, 40);
  EXPECT_EQ(bench.Pass(kBeneath), 48);
}

TEST(ShadowQueue, AStalledOutOfOrderWindowWidensOnlyWhileItMayRun) {
  Bench bench(false);
  bench.Submit(kBeneath, 100);
  bench.Pass(kHeld, absl::Seconds(10));
  EXPECT_EQ(bench.Pass(kBeneath), 8);
  EXPECT_EQ(bench.Pass(kBeneath, absl::Milliseconds(300)), 20);
}

TEST(ShadowQueue, WhatLingersBehindBlockedWorkDoesNotKeepAHoldFromEnding) {
  for (const bool marker : {true, false}) {
    Bench bench(false);
    bench.Submit(kAlone, 1, std::make_shared<Event>());
    Needs needs;
    (marker ? needs.instant : needs.apart) = true;
    opencl::Run& run = bench.Begin(kAlone, needs);
    if (marker) bench.queue.Returned(run, std::make_shared<Event>(), bench.chores);
    bench.Pass(kHeld);
    bench.Pass(kHeld, absl::Milliseconds(marker ? 10 : 500));
    EXPECT_TRUE(bench.queue.Running(kHeld));
    bench.Pass(kHeld, absl::Milliseconds(marker ? 10 : 500));
    EXPECT_FALSE(bench.queue.Running(kHeld));
  }
}

TEST(ShadowQueue, ACallThatRacedAGateNeitherStallsNorKeepsAHoldFromEnding) {
  Bench bench(true);
  bench.Submit(kBeneath, 7);
  bench.Begin(kBeneath);
  bench.Submit(kBeneath, 1);
  ASSERT_EQ(bench.gates, 1);
  bench.Pass(kHeld, absl::Milliseconds(20), 7);
  EXPECT_FALSE(bench.queue.Running(kHeld));
  bench.Pass(kBeneath, absl::Milliseconds(50));
  EXPECT_FALSE(bench.queue.has_closed());
}

}  // namespace
}  // namespace weir::opencl
