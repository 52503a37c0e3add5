#include <gtest/gtest.h>

#include <random>

#include "cli/demo/results.h"
#include "cli/sandbox/workload/step.h"

namespace weir::cli::demo {
namespace {

using workload::Step;

Results Example() {
  return {.device = {"cuda", 0, "Card\033[2J"},
          .preemption = {"gate", "slice"},
          .note = "",
          .rounds = 1,
          .alone = {{10, 10, 20}, 100, 1000, 1000},
          .without_weir = {{20, 30, 40}, 100, 700, 1000},
          .with_weir = {{11, 12, 25}, 100, 540, 1000}};
}

TEST(Step, FollowsTheKernelsLoop) {
  std::mt19937 random(1);
  uint32_t cell = 7;
  Step all;
  for (int launch = 0; launch < 100; ++launch) {
    const uint32_t rounds = random() % 3000;
    const uint32_t increment = random();
    for (uint32_t i = 0; i < rounds; ++i) cell = cell * 1664525 + increment;
    all = all.Then(Step::Of(increment).Times(rounds));
    ASSERT_EQ(all(7), cell);
  }
}

TEST(Step, TellsWhenTwoKernelsSwap) {
  const Step first = Step::Of(1).Times(4096);
  const Step second = Step::Of(2).Times(4096);
  EXPECT_NE(first.Then(second)(0), second.Then(first)(0));
}

TEST(Measurement, PercentilesAreByNearestRank) {
  Measurement measured;
  measured.latencies_ms = {5};
  EXPECT_EQ(measured.Percentile(50), 5);
  EXPECT_EQ(measured.Percentile(99), 5);
  measured.latencies_ms.clear();
  for (int ms = 200; ms > 0; --ms) measured.latencies_ms.push_back(ms);
  EXPECT_EQ(measured.Percentile(50), 100);
  EXPECT_EQ(measured.Percentile(99), 198);
}

TEST(Results, HarvestIsThroughputOverFreeTime) {
  const Results results = Example();
  EXPECT_DOUBLE_EQ(results.FreeShare(), 0.6);
  EXPECT_DOUBLE_EQ(results.Harvest(results.with_weir), 0.9);
}

TEST(Results, TableHasTheFiguresAndNoEscapes) {
  const std::string table = AsTable(Example(), {});
  for (const std::string& row : {"shared, no weir      30.0 ms  " + Bar(0.75, 36) + "  3.00x\n",
                                 "shared, with weir    25.0 ms  " + Bar(0.625, 36) + "  1.25x\n",
                                 "shared, with weir     540 /s  " + Bar(0.54, 36) + "    54%\n"}) {
    EXPECT_NE(table.find(row), std::string::npos) << row << table;
  }
  EXPECT_EQ(table.find('\033'), std::string::npos);
}

TEST(Bar, KeepsItsWidth) {
  EXPECT_EQ(Bar(0, 3), "   ");
  EXPECT_EQ(Bar(0.5, 3), "█▌ ");
  EXPECT_EQ(Bar(7, 3), "███");
}

}  // namespace
}  // namespace weir::cli::demo
