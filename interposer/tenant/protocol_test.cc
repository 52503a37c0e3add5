#include "interposer/tenant/protocol.h"

#include <gtest/gtest.h>

namespace weir {
namespace {

using absl::Milliseconds;

absl::Time At(int milliseconds) { return absl::UnixEpoch() + Milliseconds(milliseconds); }

constexpr Grant kStop{.serial = 2, .hold = true, .confirm = true, .lease = absl::Seconds(1)};

TEST(TenantProtocol, IsHeldUntilTheDaemonAnswersOrProvesAbsent) {
  TenantProtocol tenant(At(0));
  EXPECT_TRUE(tenant.grant().hold);
  EXPECT_FALSE(tenant.HasLeaseRunOut(At(999)));
  EXPECT_FALSE(tenant.HasLeaseRunOut(At(1000)));
  EXPECT_TRUE(tenant.HasLeaseRunOut(tenant.lease_end()));
}

TEST(TenantProtocol, AProcessThatWasStoppedReadsItsRenewalsBeforeItGivesUp) {
  TenantProtocol tenant(At(0));
  tenant.Obey(At(0), kStop, false);
  EXPECT_FALSE(tenant.HasLeaseRunOut(At(60'000)));
  tenant.Obey(At(60'001), kStop, false);
  EXPECT_FALSE(tenant.HasLeaseRunOut(At(60'500)));
}

TEST(TenantProtocol, ConfirmsAStopOnlyOnceNothingRuns) {
  TenantProtocol tenant(At(0));
  EXPECT_TRUE(tenant.Obey(At(0), kStop, true));
  EXPECT_EQ(tenant.Look(At(0), {.pending = true, .running = true}).value().quiet, 0);
  EXPECT_TRUE(tenant.urgent());
  EXPECT_EQ(tenant.Look(At(1), {.pending = true}).value().quiet, kStop.serial);
  EXPECT_FALSE(tenant.urgent());
}

TEST(TenantProtocol, OnlyAnIdleTenantSleepsThroughALazyStop) {
  Grant lazy = kStop;
  lazy.confirm_lazily = true;
  EXPECT_FALSE(TenantProtocol(At(0)).Obey(At(0), lazy, false));
  EXPECT_TRUE(TenantProtocol(At(0)).Obey(At(0), lazy, true));
  EXPECT_TRUE(TenantProtocol(At(0)).Obey(At(0), kStop, false));
}

TEST(TenantProtocol, SpeaksFirstAndThenOnlyForNewsOrAHeartbeat) {
  TenantProtocol tenant(At(0));
  EXPECT_TRUE(tenant.Look(At(0), {}));
  EXPECT_FALSE(tenant.Look(At(500), {}));
  EXPECT_EQ(tenant.next_look(), absl::InfiniteFuture());
  EXPECT_TRUE(tenant.Look(At(500), {.pending = true, .commands = 1}));
  EXPECT_FALSE(tenant.Look(At(600), {.pending = true, .commands = 9}));
  EXPECT_EQ(tenant.next_look(), At(500) + kHeartbeat);
  EXPECT_TRUE(tenant.Look(tenant.next_look(), {.pending = true, .commands = 9}));
  tenant.Reconnected();
  EXPECT_TRUE(tenant.Look(At(701), {.pending = true, .commands = 9}));
}

}  // namespace
}  // namespace weir
