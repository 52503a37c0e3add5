#include "interposer/opencl/shadow_queue.h"

#include <gtest/gtest.h>

#include <memory>
#include <utility>
#include <vector>

namespace weir::opencl {
namespace {

constexpr Allowance kAlone{.batch = absl::Milliseconds(4)};
constexpr Allowance kBeneath{.batch = absl::Microseconds(200)};
constexpr Allowance kHeld{.held = true, .batch = absl::Microseconds(200)};

// Plays the GateController and the driver.
struct Bench {
  explicit Bench(bool in_order) : queue(in_order) {}

  Segment& Begin(const Allowance& allowance, Dependencies waits_for = {}) {
    if (!queue.NeedsGate(allowance, waits_for))
      return queue.Add(allowance, std::move(waits_for), now);
    return queue.AddBehind({.user_event = nullptr, .barrier = nullptr, .serial = ++gates},
                           queue.calls(), std::move(waits_for), now);
  }

  void Submit(const Allowance& allowance, int count, const EventRef& awaited = nullptr) {
    for (int i = 0; i < count; ++i) {
      Dependencies waits_for;
      if (awaited) waits_for.events = {awaited};
      Segment& segment = Begin(allowance, std::move(waits_for));
      queue.Returned(segment, events.emplace_back(std::make_shared<Event>()), after);
    }
  }

  // Lets `time` pass, in which the next `count` commands end. Returns how many are then released.
  int64_t Pass(const Allowance& allowance, absl::Duration time = absl::ZeroDuration(),
               int count = 0) {
    now += time;
    for (; count > 0; --count) events.at(ended++)->done = true;
    queue.Retire(allowance, now, true, after);
    while (queue.ShouldOpen(allowance)) queue.OpenNext(after);
    return std::ssize(events) - ended - queue.backlog();
  }

  ShadowQueue queue;
  AfterUnlock after;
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
    Dependencies waits_for;
    (marker ? waits_for.instant : waits_for.own_segment) = true;
    Segment& segment = bench.Begin(kAlone, waits_for);
    if (marker) bench.queue.Returned(segment, std::make_shared<Event>(), bench.after);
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
