#include "interposer/tenant/activity.h"

#include <gtest/gtest.h>

#include "interposer/tenant/cost_estimate.h"

namespace weir {
namespace {

using absl::Microseconds;
using absl::Milliseconds;

class ActivityTest : public testing::Test {
 protected:
  void Submit() {
    sighting_.pending = true;
    ++sighting_.commands;
    sighting_.resumed_at = now_;
    activity_.Update(now_, sighting_);
  }

  // Runs for a millisecond and then pauses. Returns whether it stayed busy throughout.
  bool BurstThenPause(absl::Duration gap) {
    Submit();
    now_ += Milliseconds(1);
    sighting_.pending = false;
    sighting_.completed_at = now_;
    activity_.Update(now_, sighting_);
    now_ += gap;
    activity_.Update(now_, sighting_);
    return activity_.busy();
  }

  Activity activity_;
  Activity::Sighting sighting_{.completed_at = {}, .resumed_at = {}, .prompt = true};
  absl::Time now_;
};

TEST_F(ActivityTest, StaysBusyWhileWorkIsPending) {
  EXPECT_FALSE(activity_.busy());
  Submit();
  activity_.Update(now_ + absl::Hours(1), sighting_);
  EXPECT_TRUE(activity_.busy());
}

TEST_F(ActivityTest, ADecoderKeepsTheDeviceBetweenTokensButNotBetweenRequests) {
  for (int token = 0; token < 4; ++token) BurstThenPause(Microseconds(400));
  for (int request = 0; request < 10; ++request) {
    for (int token = 0; token < 8; ++token) {
      EXPECT_TRUE(BurstThenPause(Microseconds(380 + 5 * token)));
    }
    EXPECT_FALSE(BurstThenPause(Milliseconds(2)));
  }
}

TEST_F(ActivityTest, AServerWithLongGapsYieldsAtOnce) {
  for (int request = 0; request < 4; ++request) BurstThenPause(Milliseconds(3));
  EXPECT_FALSE(BurstThenPause(absl::ZeroDuration()));
}

TEST_F(ActivityTest, OneShortGapAmongLongOnesIsNotWaitedFor) {
  for (int request = 0; request < 20; ++request) BurstThenPause(Milliseconds(3));
  BurstThenPause(Microseconds(300));
  EXPECT_FALSE(BurstThenPause(Microseconds(1)));
}

TEST_F(ActivityTest, WithNobodyWaitingItIdlesLate) {
  sighting_.prompt = false;
  EXPECT_TRUE(BurstThenPause(Milliseconds(50)));
  EXPECT_EQ(activity_.idle_at(), now_ + Milliseconds(50));
  sighting_.prompt = true;
  activity_.Update(now_, sighting_);
  EXPECT_FALSE(activity_.busy());
}

TEST(CostEstimate, FollowsAChangeOfWorkload) {
  CostEstimate cost;
  EXPECT_EQ(cost.CommandsIn(Microseconds(200)), 4);
  EXPECT_EQ(cost.CommandsIn(Milliseconds(4)), 16);
  cost.Observe(1000, Milliseconds(1));
  EXPECT_EQ(cost.CommandsIn(Microseconds(200)), 16);
  for (int i = 0; i < 200; ++i) cost.Observe(1, Milliseconds(12));
  EXPECT_EQ(cost.CommandsIn(Milliseconds(4)), 1);
}

}  // namespace
}  // namespace weir
