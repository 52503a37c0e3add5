#include <gtest/gtest.h>

#include <random>

#include "scheduler/accounts/accounts.h"
#include "scheduler/accounts/meter.h"

namespace weir::accounts {
namespace {

constexpr absl::Duration kNoDeadline = absl::InfiniteDuration();

absl::Time At(int64_t millis) { return absl::FromUnixMillis(millis); }

Standing Stood(int device_ms, int held_ms = 0, Reason reason = Reason::kNone, TenantId behind = 0) {
  Standing standing;
  standing.device_time = absl::Milliseconds(device_ms);
  standing.held_time = absl::Milliseconds(held_ms);
  standing.reason = reason;
  standing.behind = behind;
  return standing;
}

Meter Listening(bool prompt) {
  Meter meter(At(0));
  meter.Stand({}, prompt);
  meter.Hear(At(0), {}, kNoDeadline);
  return meter;
}

TEST(Meter, ForgetsWhatIsOlderThanItsWindow) {
  Meter meter = Listening(true);
  for (int second = 1; second <= 40; ++second) {
    meter.Stand(Stood(second <= 35 ? second * 1000 : 35000 + (second - 35) * 250), true);
    meter.Close(At(second * int64_t{1000}));
  }
  const Totals window = meter.Window(At(40000));
  EXPECT_DOUBLE_EQ(window.device / window.elapsed, 0.25);
  ASSERT_EQ(meter.History().size(), Meter::kHistory);
  EXPECT_DOUBLE_EQ(meter.History().front(), 1);
  EXPECT_DOUBLE_EQ(meter.History().back(), 0.25);
}

TEST(Meter, ChargesTimeToTheStandingUnderWhichItPassed) {
  Meter meter = Listening(false);
  meter.Stand(Stood(100, 0, Reason::kBehind, 7), true);
  meter.Stand(Stood(100, 200, Reason::kCap), true);
  meter.Stand(Stood(150, 500), false);
  const Totals totals = meter.Close(At(1000));
  EXPECT_DOUBLE_EQ(totals.device, 0.15);
  EXPECT_DOUBLE_EQ(totals.coarse, 0.1);
  EXPECT_DOUBLE_EQ(totals.held[static_cast<int>(Reason::kBehind)], 0.2);
  EXPECT_DOUBLE_EQ(totals.held[static_cast<int>(Reason::kCap)], 0.3);
  EXPECT_EQ(meter.Behind(Reason::kBehind), 7);
}

TEST(Meter, TimesOnlyBurstsThatWerePromptThroughout) {
  Meter meter = Listening(false);
  const auto hear = [&](int millis, bool busy) {
    meter.Hear(At(millis), {.busy = busy}, absl::Milliseconds(3));
  };
  hear(10, true);
  meter.Stand({}, true);
  hear(110, false);
  hear(200, true);
  hear(202, true);
  hear(204, false);
  hear(300, true);
  meter.Stand({}, false);
  meter.Stand({}, true);
  hear(400, false);
  EXPECT_EQ(meter.Bursts(At(400)), std::vector{0.004});
  EXPECT_EQ(meter.Window(At(400)).late_bursts, 1);
  EXPECT_TRUE(meter.Bursts(At(70000)).empty());
}

TEST(Meter, TakesEachMarkedRequestForABurst) {
  Meter meter = Listening(true);
  meter.Hear(At(9), {.busy = true}, kNoDeadline);
  meter.Hear(At(10), {.busy = true, .request = 1}, kNoDeadline);
  meter.Hear(At(12), {.busy = false, .request = 1}, kNoDeadline);
  meter.Hear(At(15), {.busy = true, .request = 2}, kNoDeadline);
  meter.Hear(At(17), {.busy = true}, kNoDeadline);
  meter.Hear(At(18), {.busy = false}, kNoDeadline);
  EXPECT_EQ(meter.Bursts(At(20)), (std::vector{0.005, 0.002}));
}

TEST(Meter, CountsNeitherLaunchesFromBeforeARejoinNorBackwards) {
  Meter meter(At(0));
  for (const uint64_t total : {5000, 5010, 3, 4})
    meter.Hear(At(1), {.launches = total}, kNoDeadline);
  EXPECT_EQ(meter.Window(At(1)).launches, 11);
}

TEST(Accounts, StayFewWhateverIsClaimedAndLoseNothing) {
  Accounts accounts;
  for (int tenant = 0; tenant < 5000; ++tenant) {
    const std::string text = std::to_string(tenant);
    accounts.Of(At(tenant), {text, "normal", text}).totals.launches += 1;
  }
  EXPECT_EQ(accounts.devices.size(), Accounts::kMostDevices + 1);
  EXPECT_LE(accounts.tenants.size(), Accounts::kMostNames + accounts.devices.size());
  Totals sum;
  for (const auto& [labels, account] : accounts.tenants) sum += account.totals;
  EXPECT_EQ(sum.launches, 5000);

  accounts.BeginCensus(At(5000) + Accounts::kKeptFor);
  accounts.Of(At(5000) + Accounts::kKeptFor, {"gpu", "normal", "late"});
  ASSERT_EQ(accounts.tenants.size(), 1);
  EXPECT_EQ(accounts.tenants.begin()->first.name, "late");
}

TEST(Accounts, NamesThatPrintAlikeAreOneSeries) {
  Accounts accounts;
  EXPECT_EQ(&accounts.Of(At(0), {"gpu", "normal", "\xff"}),
            &accounts.Of(At(0), {"gpu", "normal", "\xfe"}));
}

}  // namespace
}  // namespace weir::accounts
