#include "scheduler/core/core.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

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
    core_.Hear(now_, id, {.busy = busy, .quiet = quiet_[id], .abilities = {true, true}});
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
  EXPECT_TRUE(last_[3].confirm_lazily) << "nobody waits for an idle tenant's answer";
  Say(3, true);
  EXPECT_TRUE(last_[2].hold && last_[2].confirm && !last_[2].freeze && last_[3].hold);
  Wait(Milliseconds(2));
  EXPECT_FALSE(last_[2].freeze) << "a kernel of a millisecond or two is cheaper to wait for";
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

TEST_F(MessageTest, NobodyIsFrozenBeneathABusyTopTier) {
  Join(1, kHigh);
  Join(2, kLow);
  Join(3, kNormal);
  Say(2, true);
  Say(3, true);
  Wait(Milliseconds(2));
  Say(1, true);
  Wait(Milliseconds(500));
  Say(1, false);
  Wait(Milliseconds(2));
  EXPECT_TRUE(!last_[2].freeze && last_[3].hold) << "its time starts anew when the top is idle";
  Wait(Milliseconds(1));
  EXPECT_TRUE(last_[2].freeze);
}

TEST_F(MessageTest, ShortGapsInTheTopTierAddUpToAFreeze) {
  Join(1, kHigh);
  Join(2, kLow);
  Join(3, kNormal);
  Say(2, true);
  Say(3, true);
  for (int half = 0; half < 200; ++half) {
    Say(1, half % 2 == 0);
    Wait(Milliseconds(1));
  }
  EXPECT_TRUE(last_[2].freeze);
}

TEST_F(MessageTest, AnOperatorFreezesBeneathABusyTopTier) {
  Join(1, kHigh);
  Join(2, kLow);
  Say(2, true);
  Say(1, true);
  core_.Entitle(2, {.terms = kLow.terms, .held = true});
  EXPECT_TRUE(Wait()[2].freeze);
}

TEST_F(MessageTest, ALaunchThatCrossesAnIdleReportChangesNoSlice) {
  Join(1, kHigh);
  Join(2, kLow);
  Join(3, kNormal);
  Say(3, true);
  Confirm(2);
  EXPECT_FALSE(Say(3, false).at(2).hold);
  Say(3, true);
  EXPECT_TRUE(last_[2].slice == Microseconds(100) && last_[3].slice == Microseconds(100));
}

TEST_F(MessageTest, AnOperatorHoldsTheWholeJobAndFreesTheDevice) {
  Join(1, kHigh, "a", "job");
  Join(2, kHigh, "b", "job");
  Join(3, kLow);
  Say(1, true);
  core_.Entitle(2, {.terms = kHigh.terms, .held = true});
  Wait();
  EXPECT_TRUE(last_[1].hold && last_[1].freeze && last_[1].confirm && last_[2].hold);
  EXPECT_FALSE(last_[2].confirm_lazily) << "the operator waits, though it is idle";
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
    EXPECT_EQ(core_.InspectDevice("a").policy, "priority");
    EXPECT_TRUE(core_.InspectDevice("a").failure.starts_with("policy bad was replaced: "));
  }
}

}  // namespace
}  // namespace weir
