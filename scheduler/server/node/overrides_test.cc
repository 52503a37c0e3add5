#include "scheduler/server/node/overrides.h"

#include <gtest/gtest.h>

#include <future>

namespace weir {
namespace {

// A disk whose writes end when the test says so.
class OverridesTest : public testing::Test {
 protected:
  void Put(const std::string& job, bool held) {
    const MutexLock lock(scheduling_mutex);
    overrides_.Put(job, {.held = held}, {InspectProcess(getpid()).value().id},
                   [this](const absl::Status& status) { answers_.push_back(status.ok()); });
  }

  void EndWrites(const absl::Status& status) {
    outcome_.set_value(status);
    overrides_.AwaitWrites();
  }

  std::promise<absl::Status> outcome_;
  std::vector<SavedState> written_;
  std::vector<bool> answers_;
  Overrides overrides_{{.jobs = {{"old", {{.held = true}, {{getpid()}}}}}},
                       [this, outcome = outcome_.get_future().share()](const SavedState& state) {
                         written_.push_back(state);
                         return outcome.get();
                       }};
};

TEST_F(OverridesTest, ASlowDiskDelaysTheAnswersButNotTheLock) {
  Put("a", true);
  Put("b", true);
  Put("old", false);
  EXPECT_TRUE(answers_.empty());
  EndWrites(absl::OkStatus());
  EXPECT_EQ(answers_, std::vector({true, true, true}));
  ASSERT_EQ(written_.size(), 2);
  EXPECT_TRUE(written_.back().jobs.at("b").order.held);
  EXPECT_FALSE(written_.back().jobs.contains("old"));
}

TEST_F(OverridesTest, AFailedWriteUndoesEveryChangeThatWasNotSaved) {
  Put("old", false);
  Put("a", true);
  EndWrites(absl::ResourceExhaustedError("full"));
  EXPECT_EQ(answers_, std::vector({false, false}));
  EXPECT_TRUE(overrides_.Find("old").held);
  EXPECT_FALSE(overrides_.Find("a").held);
}

}  // namespace
}  // namespace weir
