#include <gtest/gtest.h>

#include <algorithm>

#include "scheduler/core/rig.h"

namespace weir {
namespace {

using absl::Milliseconds;
using absl::Seconds;

constexpr Entitlement kHigh{.terms = {.priority = kRealtimePriority}};
constexpr Entitlement kLow{.terms = {.priority = kBackgroundPriority}};

Rig::Program Server(Entitlement entitlement = kHigh) {
  return {.entitlement = entitlement, .kernels = 4, .gap = Milliseconds(99)};
}

// The share of the last of these programs on a throttled device, over its share on another.
double Kept(const std::vector<Rig::Program>& programs, const Tuning& tuning = {}) {
  const auto share = [&](bool throttled) {
    Rig rig("priority", tuning);
    rig.throttled = throttled;
    TenantId last = 0;
    for (const Rig::Program& program : programs) last = rig.Start(program);
    return rig.Shares(Seconds(20))[last];
  };
  return share(true) / share(false);
}

TEST(RestTest, IsATenthOfTheTimeRunWhateverTheKernels) {
  for (const absl::Duration kernel : {Rig::kTick, Milliseconds(12), Milliseconds(60)}) {
    EXPECT_NEAR(Kept({Server(), {.entitlement = kLow, .kernel = kernel}}), 1 / 1.1, 0.015)
        << kernel;
  }
  EXPECT_NEAR(Kept({Server(), {.entitlement = kLow}}, {.rest = 0.5}), 1 / 1.5, 0.015);
}

TEST(RestTest, IsNotTakenWhereItCouldHelpNobody) {
  Rig::Program asleep = Server();
  asleep.gap = Seconds(100);
  EXPECT_EQ(Kept({{.entitlement = kLow}}), 1);
  EXPECT_EQ(Kept({Server(kLow), {.entitlement = kLow}}), 1);
  EXPECT_GT(Kept({asleep, {.entitlement = kLow}}), 0.99);
  EXPECT_EQ(Kept({Server(), {.entitlement = kLow}}, {.rest = 0}), 1);
}

TEST(RestTest, AJobsOwnPausesCount) {
  EXPECT_EQ(Kept({Server(), {.entitlement = kLow, .kernels = 40, .gap = Milliseconds(3)}}), 1);
}

TEST(RestTest, SparesAJobOfSeveralTenants) {
  const Rig::Program rank{.entitlement = kLow, .job = "ranks"};
  Rig::Program elsewhere = rank;
  elsewhere.device = "b";
  EXPECT_EQ(Kept({Server(), elsewhere, rank}), 1);
  EXPECT_EQ(Kept({Server(), rank, rank}), 1);
}

TEST(RestTest, NeverFreezesAndSoonGivesUpOnAnEndlessKernel) {
  Rig rig;
  rig.throttled = true;
  rig.Start(Server());
  const TenantId endless = rig.Start({.entitlement = kLow, .kernel = Seconds(100)});
  absl::Duration stopped;
  rig.Run(Seconds(30), [&] {
    EXPECT_FALSE(rig[endless].sent.freeze);
    if (rig[endless].sent.confirm) stopped += Rig::kTick;
  });
  EXPECT_GT(stopped, Milliseconds(250));
  EXPECT_LT(stopped, Milliseconds(350));
}

TEST(RestTest, DelaysNoServerOfAMiddleTier) {
  const auto slowest = [](bool throttled) {
    Rig rig;
    rig.throttled = throttled;
    rig.Start({.entitlement = kHigh, .kernels = 1, .gap = Milliseconds(900)});
    rig.Start({.entitlement = kLow});
    Rig::Program middle = Server({});
    middle.gap = Milliseconds(21);
    const TenantId id = rig.Start(middle);
    rig.Run(Seconds(5));
    return std::ranges::max(rig[id].latencies);
  };
  EXPECT_LE(slowest(true), slowest(false) + Rig::kTick);
}

}  // namespace
}  // namespace weir
