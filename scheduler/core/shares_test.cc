// What model tenants get from the core.

#include <gtest/gtest.h>

#include <algorithm>

#include "scheduler/core/rig.h"

namespace weir {
namespace {

using absl::Microseconds;
using absl::Milliseconds;
using absl::Seconds;

constexpr Entitlement kHigh{.terms = {.priority = kRealtimePriority}};
constexpr Entitlement kLow{.terms = {.priority = kBackgroundPriority}};

// With slices and freeze, and without.
class ShareTest : public testing::TestWithParam<bool> {
 protected:
  // It waits for each step of 55 ms.
  static Rig::Program Trainer(const Terms& terms) {
    return {.entitlement = {terms}, .kernels = 220, .gap = Rig::kTick, .nvidia = GetParam()};
  }
  static Rig::Program Flood(const Terms& terms, absl::Duration kernel = Rig::kTick) {
    return {.entitlement = {terms}, .kernel = kernel, .nvidia = GetParam()};
  }
  static Rig::Program Server(const Terms& terms, int kernels = 8) {
    return {
        .entitlement = {terms}, .kernels = kernels, .gap = Milliseconds(20), .nvidia = GetParam()};
  }
  // Over the last half of its bursts.
  static absl::Duration WorstLatency(const Rig::Tenant& tenant) {
    return std::ranges::max(std::span(tenant.latencies).subspan(tenant.latencies.size() / 2));
  }
};

TEST_P(ShareTest, WeightsDivideATier) {
  for (const bool beneath : {false, true}) {
    for (const auto& program : {Trainer({}), Flood({}), Flood({}, Milliseconds(12))}) {
      Rig rig;
      const TenantId light = rig.Start(program);
      const TenantId heavy = rig.Start(program);
      rig.Entitle(heavy, {.terms = {.weight = 3}});
      if (beneath) rig.Start({.entitlement = kHigh, .kernels = 0});
      auto shares = rig.Shares(Seconds(20));
      const double total = shares[light] + shares[heavy];
      EXPECT_NEAR(shares[heavy] / total, 0.75, 0.01);
      EXPECT_GT(total, 0.97);
      rig.core.Tally(rig.now);
      EXPECT_NEAR(absl::ToDoubleSeconds(rig.core.Inspect(heavy).device_time), rig[heavy].served,
                  0.4);
    }
  }
}

TEST_P(ShareTest, AWeightedServerDoesNotWaitOutATurn) {
  Rig rig;
  const TenantId server = rig.Start(Server({}));
  rig.Start(Flood({.weight = 3}));
  rig.Run(Seconds(5));
  EXPECT_LE(WorstLatency(rig[server]), Milliseconds(10));
  EXPECT_EQ(rig[server].sent.slice, Milliseconds(GetParam() ? 5 : 0));
}

TEST_P(ShareTest, ACapBindsOnAnIdleDevice) {
  const Terms capped{.cap = 0.3};
  for (const auto& program :
       {Trainer(capped), Flood(capped, Milliseconds(12)), Flood(capped, Milliseconds(300))}) {
    Rig rig;
    const TenantId id = rig.Start(program);
    EXPECT_NEAR(rig.Shares(Seconds(30))[id], 0.3, 0.01);
  }
}

TEST_P(ShareTest, WhatACapLeavesGoesToOthers) {
  for (const int priority : {kRealtimePriority, kNormalPriority}) {
    Rig rig;
    const TenantId capped = rig.Start(Flood({.priority = priority, .cap = 0.3}));
    const TenantId other = rig.Start(Flood({}));
    auto shares = rig.Shares(Seconds(20));
    EXPECT_NEAR(shares[capped], 0.3, 0.01);
    EXPECT_NEAR(shares[other], 0.7, 0.02);
  }
}

TEST_P(ShareTest, EachStarvingTierGetsItsFloorInRareLumps) {
  Rig rig;
  const TenantId high = rig.Start(Flood(kHigh.terms));
  const TenantId normal = rig.Start(Trainer({}));
  const TenantId first = rig.Start(Flood(kLow.terms));
  const TenantId second = rig.Start(Flood(kLow.terms));
  auto shares = rig.Shares(Seconds(60));
  EXPECT_NEAR(shares[normal], 0.02, 0.003);
  EXPECT_NEAR(shares[first], 0.01, 0.002);
  EXPECT_NEAR(shares[second], 0.01, 0.002);
  EXPECT_LT(rig[high].sent.serial, 150U);
}

TEST_P(ShareTest, ATierThatIsServedIsPaidNoFloor) {
  Rig rig;
  const TenantId server = rig.Start(Server(kHigh.terms, 400));
  rig.Start(Flood(kLow.terms));
  rig.Run(Seconds(20), [&] { ASSERT_FALSE(rig[server].sent.hold); });
}

TEST_P(ShareTest, AFloorIsPaidByTheTierThatStarvesIt) {
  // The server is busy a tenth of the time, half of it, and nine tenths.
  for (const int kernels : {8, 80, 720}) {
    Rig rig;
    const TenantId server = rig.Start(Server(kHigh.terms, kernels));
    rig.Start(Flood({}));
    const TenantId low = rig.Start(Flood(kLow.terms));
    rig.Run(Seconds(1));
    const uint64_t serial = rig[server].sent.serial;
    EXPECT_NEAR(rig.Shares(Seconds(40))[low], 0.02, 0.003);
    EXPECT_EQ(rig[server].sent.serial, serial) << "it was held";
    EXPECT_LE(WorstLatency(rig[server]), (kernels + 3) * Rig::kTick);
  }
}

TEST_P(ShareTest, AServerBeneathTheTopTierIsSparedToo) {
  Rig rig;
  rig.Start({.entitlement = kHigh, .kernels = 0});
  const TenantId server = rig.Start(Server({}));
  rig.Start(Flood(kLow.terms));
  const TenantId lowest = rig.Start(Flood({.priority = -200}));
  EXPECT_NEAR(rig.Shares(Seconds(40))[lowest], 0.02, 0.003);
  EXPECT_LE(WorstLatency(rig[server]), Milliseconds(4));
}

TEST_P(ShareTest, AJobGetsItsFloorThoughItsDevicesAreNeverFreeTogether) {
  Rig rig;
  for (const char* device : {"a", "b"}) {
    rig.Start({.entitlement = kHigh, .device = device, .kernels = 320, .gap = Milliseconds(20)});
    rig.Start({.device = device, .job = "wide", .nvidia = GetParam()});
    rig.Run(Milliseconds(50));
  }
  EXPECT_GT(rig.Shares(Seconds(60))[2], 0.015);
}

TEST(SteadyStateTest, TwoServersAndATrainerNeedNoDriverCalls) {
  for (const int gap_us : {250, 500, 3100, 7000}) {
    Rig rig("priority", {.floor = 0});
    rig.Start({.entitlement = kHigh, .kernels = 24, .gap = Microseconds(5300)});
    rig.Start({.kernels = 15, .gap = Microseconds(gap_us)});
    rig.Start({.entitlement = kLow, .kernel = Microseconds(1250)});
    rig.Run(Seconds(1));
    rig.Run(Seconds(10), [&] {
      for (const auto& [id, tenant] : rig.tenants) {
        ASSERT_EQ(tenant.sent.slice, id == 1 ? Milliseconds(200) : Microseconds(100)) << gap_us;
        ASSERT_FALSE(tenant.sent.freeze) << gap_us;
      }
    });
    EXPECT_GT(rig[2].latencies.size(), 400U);
  }
}

TEST_P(ShareTest, AHoldBeatsACapAndACapBeatsAFloor) {
  Rig rig("priority", {.floor = 0.2});
  rig.Start(Flood(kHigh.terms));
  const TenantId id = rig.Start(Flood({.cap = 0.05}));
  const double share = rig.Shares(Seconds(30))[id];
  EXPECT_TRUE(share > 0.03 && share < 0.051) << share;
  rig.Entitle(id, {.terms = {.cap = 0.05}, .held = true});
  EXPECT_LT(rig.Shares(Seconds(10))[id], 1e-4);
}

TEST_P(ShareTest, JobsThatWantTheSameTwoDevicesTakeTurnsOnBoth) {
  Rig rig;
  for (const char* job : {"x", "y"}) {
    for (const char* device : {"a", "b"}) {
      rig.Start({.entitlement = kLow, .device = device, .job = job, .nvidia = GetParam()});
    }
  }
  for (const char* device : {"a", "b"}) rig.Start({.device = device, .kernels = 0});
  auto shares = rig.Shares(Seconds(10));
  for (const TenantId id : {1, 2, 3, 4}) EXPECT_NEAR(shares[id], 0.5, 0.02);
}

TEST_P(ShareTest, FairIgnoresPriorityAndGivesALateJoinerNoWindfall) {
  Rig rig("fair");
  const TenantId early = rig.Start(Flood({.priority = kRealtimePriority}));
  EXPECT_GT(rig.Shares(Seconds(30))[early], 0.99);
  const TenantId late = rig.Start(Flood({.weight = 3}));
  EXPECT_NEAR(rig.Shares(Seconds(2))[late], 0.75, 0.05);
  rig[late].stopped = true;
  rig.Run(Seconds(1));
  EXPECT_GT(rig.Shares(Seconds(30))[early], 0.99);
  rig[late].stopped = false;
  EXPECT_NEAR(rig.Shares(Seconds(2))[late], 0.75, 0.05);
}

TEST_P(ShareTest, EdfRunsTheEarliestKDeadlines) {
  for (const int width : {1, 2}) {
    Rig rig("edf:" + std::to_string(width), {.floor = 0});
    for (const int deadline : {30, 10, 20}) rig.Start(Flood({.deadline = Milliseconds(deadline)}));
    rig.Start(Flood(kHigh.terms));
    auto shares = rig.Shares(Seconds(2));
    EXPECT_NEAR(shares[2], 1.0 / width, 0.01);
    EXPECT_NEAR(shares[3], 1 - 1.0 / width, 0.01);
  }
}

TEST_P(ShareTest, LaxityStepsInOnlyWhenADeadlineNeedsIt) {
  // Shared four ways, its 10 ms of work take 40.
  for (const auto& [deadline, least] : {std::pair(25, 11), std::pair(200, 39)}) {
    Rig rig("laxity");
    const TenantId server = rig.Start(Server({.deadline = Milliseconds(deadline)}, 40));
    for (int others = 0; others < 3; ++others) rig.Start(Flood({}));
    rig.Run(Seconds(3));
    EXPECT_LE(WorstLatency(rig[server]), Milliseconds(deadline));
    EXPECT_GE(WorstLatency(rig[server]), Milliseconds(least));
  }
}

TEST_P(ShareTest, MlfqPutsShortBurstsFirstAndTreatsHogsAlike) {
  Rig rig("mlfq");
  const TenantId server = rig.Start(Server({}));
  const TenantId flood = rig.Start(Flood({}));
  const TenantId restless = rig.Start({.kernels = 16, .nvidia = GetParam()});
  auto shares = rig.Shares(Seconds(10));
  EXPECT_LE(WorstLatency(rig[server]), Milliseconds(3));
  EXPECT_GT(std::min(shares[flood], shares[restless]), 0.3);
}

TEST_P(ShareTest, NiceStaysWithinWhatTheOwnerMayClaim) {
  Rig rig("nice", {.floor = 0});
  const TenantId plain = rig.Start(Flood(kLow.terms));
  const TenantId other = rig.Start(Flood(kHigh.terms));
  rig.Entitle(other, {.terms = kHigh.terms, .nice = 5});
  EXPECT_GT(rig.Shares(Seconds(1))[plain], 0.99);
  rig.Entitle(other, {.terms = {}, .nice = -5});
  EXPECT_LT(rig.Shares(Seconds(1))[plain], 0.01);
  rig.Entitle(other, {.terms = {}, .nice = -5, .highest_priority = kNormalPriority});
  EXPECT_NEAR(rig.Shares(Seconds(1))[plain], 0.5, 0.01);
}

TEST_P(ShareTest, NoneLeavesAllButCapsToTheDriver) {
  Rig rig("none");
  const TenantId first = rig.Start(Flood({.priority = kRealtimePriority, .weight = 9}));
  const TenantId second = rig.Start(Flood({}));
  rig.Run(Seconds(2));
  EXPECT_EQ(rig[first].messages + rig[second].messages, 2);
  rig.Entitle(first, {.terms = {.cap = 0.1}});
  EXPECT_NEAR(rig.Shares(Seconds(10))[first], 0.1, 0.01);
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutSlices, ShareTest, testing::Bool());

}  // namespace
}  // namespace weir
