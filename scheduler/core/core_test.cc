#include "scheduler/core/core.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <stdexcept>

#include "scheduler/core/rig.h"

namespace weir {
namespace {

using absl::Microseconds;
using absl::Milliseconds;
using absl::Seconds;

constexpr Entitlement kHigh{.terms = {.priority = kRealtimePriority}};
constexpr Entitlement kNormal{};
constexpr Entitlement kLow{.terms = {.priority = kBackgroundPriority}};

// Drives the core one message at a time.
class MessageTest : public testing::Test {
 protected:
  using Grants = std::map<TenantId, Grant>;

  Grants Wait(absl::Duration duration = {}) {
    Grants sent;
    const absl::Time end = now_ + duration;
    do {
      now_ = std::clamp(core_.next_wake(), now_, end);
      for (const Delivery& delivery : core_.Advance(now_)) {
        last_[delivery.tenant] = sent[delivery.tenant] = delivery.grant;
      }
    } while (now_ < end);
    return sent;
  }
  void Join(TenantId id, const Entitlement& entitlement, const std::string& device = "a",
            const std::string& job = "") {
    core_.Join(now_, id, device, job.empty() ? std::to_string(id) : job, entitlement);
    Say(id, false);
    Confirm(id, false);
  }
  Grants Say(TenantId id, bool busy) {
    core_.Hear(now_, id, {busy, quiet_[id], true, true, {}});
    return Wait();
  }
  Grants Confirm(TenantId id, bool busy = true) {
    if (last_[id].confirm) quiet_[id] = last_[id].serial;
    return Say(id, busy);
  }

  Core core_;
  absl::Time now_ = absl::UnixEpoch() + absl::Hours(1);
  Grants last_;
  std::map<TenantId, uint64_t> quiet_;
};

TEST_F(MessageTest, EqualPeersGetTheNeutralGrantAndNothingMore) {
  Join(1, kHigh);
  Join(2, kHigh);
  EXPECT_TRUE(last_[1] == Grant{.serial = 1} && last_[2] == Grant{.serial = 1});
  EXPECT_TRUE(Say(1, true).empty() && Say(2, true).empty() && Wait(Seconds(5)).empty());
  EXPECT_EQ(core_.next_wake(), absl::InfiniteFuture());
}

TEST_F(MessageTest, ARequestCostsOneMessageEachWay) {
  Join(1, kHigh);
  Join(2, kLow);
  Say(2, true);
  EXPECT_EQ(last_[1].slice, Milliseconds(200));
  EXPECT_TRUE(last_[1].prompt);
  Grant expected{.serial = last_[2].serial,
                 .batch = Microseconds(200),
                 .slice = Microseconds(100),
                 .lease = Seconds(1)};
  EXPECT_TRUE(last_[2] == expected);
  for (const bool busy : {true, false, true, false}) {
    expected.hold = busy;
    ++expected.serial;
    EXPECT_TRUE((Say(1, busy) == Grants{{2, expected}}));
    EXPECT_TRUE(Wait(Milliseconds(20)).empty());
  }
  core_.Leave(now_, 1);
  EXPECT_TRUE(Wait()[2] == Grant{.serial = expected.serial + 1});
}

TEST_F(MessageTest, PeersAboveGetNoLongSlice) {
  Join(1, kHigh);
  Join(2, kLow);
  Join(3, kHigh);
  EXPECT_EQ(last_[1].slice + last_[3].slice, absl::ZeroDuration());
  EXPECT_EQ(last_[2].slice, Microseconds(100));
}

TEST_F(MessageTest, ASilentTenantCountsAsIdleUntilItSpeaks) {
  Join(1, kHigh);
  Join(2, kLow);
  Say(1, true);
  Wait(Milliseconds(749));
  EXPECT_TRUE(last_[2].hold);
  Wait(Milliseconds(2));
  EXPECT_FALSE(last_[2].hold);
  EXPECT_TRUE(Say(1, true)[2].hold);
}

TEST_F(MessageTest, ATurnPassesOnceTheHolderIsQuiet) {
  Join(1, kHigh);
  Join(2, kLow);
  Join(3, kNormal);
  Say(2, true);
  EXPECT_TRUE(last_[3].hold) << "it is held in advance";
  Say(3, true);
  EXPECT_TRUE(last_[2].hold && last_[2].confirm && !last_[2].freeze && last_[3].hold);
  Wait(Milliseconds(1));
  EXPECT_TRUE(last_[2].freeze && last_[3].hold);
  EXPECT_FALSE(Confirm(2).at(3).hold);
  EXPECT_EQ(core_.Inspect(2).behind, 3U);
  EXPECT_FALSE(Say(3, false).at(2).hold) << "an idle holder gives the turn up at once";
  EXPECT_FALSE(last_[2].freeze);
}

TEST_F(MessageTest, AfterATimeoutTheTurnPassesWithoutTheShortSlice) {
  Join(1, kHigh);
  Join(2, kLow);
  Join(3, kNormal);
  Say(2, true);
  Say(3, true);
  Wait(Milliseconds(101));
  EXPECT_FALSE(last_[3].hold);
  EXPECT_EQ(last_[3].slice, absl::ZeroDuration());
  EXPECT_EQ(Confirm(2).at(3).slice, Microseconds(100));
}

TEST_F(MessageTest, AnOperatorHoldsTheWholeJobAndFreesTheDevice) {
  Join(1, kHigh, "a", "job");
  Join(2, kHigh, "b", "job");
  Join(3, kLow);
  Say(1, true);
  core_.Entitle(2, {.terms = kHigh.terms, .held = true});
  Wait();
  EXPECT_TRUE(last_[1].hold && last_[1].freeze && last_[1].confirm && last_[2].hold);
  EXPECT_TRUE(last_[3] == Grant{.serial = last_[3].serial});
  quiet_[1] = last_[1].serial + 1;
  Say(1, true);
  EXPECT_FALSE(core_.Inspect(1).quiet) << "it confirmed a grant that was never sent";
  Confirm(1);
  EXPECT_TRUE(core_.Inspect(1).quiet);

  now_ += Seconds(5);
  Wait();
  EXPECT_FALSE(core_.Inspect(1).quiet) << "the lease ran out while the daemon was stopped";
}

TEST_F(MessageTest, AJobHeldOnOneDeviceLendsTheOther) {
  Join(1, kHigh, "a");
  Join(2, kNormal, "a", "job");
  Join(3, kNormal, "b", "job");
  Join(4, kLow, "b");
  for (const TenantId id : {2, 3, 4}) Say(id, true);
  EXPECT_TRUE(!last_[2].hold && !last_[3].hold && last_[4].hold);
  Say(1, true);
  Confirm(3);
  EXPECT_TRUE(last_[2].hold && last_[3].hold && !last_[4].hold);
  EXPECT_EQ(core_.Inspect(3).behind, 1U);
  Say(1, false);
  EXPECT_TRUE(!last_[2].hold && !last_[3].hold && last_[4].hold);
}

TEST_F(MessageTest, OnlyTheDevicesThatAnEventTouchesAreDecided) {
  std::string asked;
  core_.SetPolicy({"noted", [&](const Snapshot& snapshot) {
                     asked += snapshot.device;
                     return DefaultPolicy().decide(snapshot);
                   }});
  Join(1, kNormal, "a");
  Join(2, kNormal, "b", "job");
  Join(3, kNormal, "c", "job");
  asked.clear();
  Say(1, true);
  Say(1, true);
  Say(2, true);
  core_.Reconsider("a");
  Wait();
  EXPECT_EQ(asked, "abca");
}

TEST_F(MessageTest, AMarkedRequestCountsAsBusyAndSetsTheDeadline) {
  core_.SetPolicy(*FindPolicy("edf"));
  Join(1, {.terms = {.deadline = Milliseconds(10)}});
  Join(2, kNormal);
  Say(1, true);
  core_.Hear(now_, 2, {.request = Request{1, Milliseconds(5)}});
  Wait();
  EXPECT_TRUE(last_[1].hold && !last_[2].hold);
  core_.Hear(now_, 2, {.request = Request{2, Milliseconds(50)}});
  Wait();
  EXPECT_TRUE(!last_[1].hold && last_[2].hold);
}

TEST_F(MessageTest, TheDefaultReplacesAPolicyThatAnswersNonsense) {
  const std::function<Decision()> answers[] = {
      [] { return Decision{}; },
      [] { return Decision{.placements = {{NAN, 1}, {0, 1}}}; },
      [] { return Decision{.placements = {{0, 0}, {0, 1}}}; },
      [] { return Decision{.placements = {{0, HUGE_VAL}, {0, 1}}}; },
      [] { return Decision{.placements = {{}, {}}, .failure = "too slow"}; },
      []() -> Decision { throw std::runtime_error("broken"); }};
  Join(1, kHigh);
  Join(2, kLow);
  Say(1, true);
  for (const auto& answer : answers) {
    core_.SetPolicy({"bad", [&](const Snapshot&) { return answer(); }});
    EXPECT_TRUE(Wait().empty());
    EXPECT_EQ(core_.Devices().at(0).policy, "priority");
    EXPECT_TRUE(core_.Devices().at(0).failure.starts_with("policy bad was replaced: "));
  }
}

// The rest run model tenants, with slices and freeze and without.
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
