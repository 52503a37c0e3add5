#include "interposer/cuda/board.h"

#include <gtest/gtest.h>

#include <deque>
#include <memory>
#include <random>
#include <vector>

namespace weir::cuda {
namespace {

// A stream, and a device that takes one step of it at a time.
class Model {
 public:
  explicit Model(Board& board) : board_(board), lane_(std::make_shared<Lane>(words_)) {}

  void Launch(absl::Duration batch = absl::Microseconds(200), absl::Time now = {}) {
    if (!lane_->Enter()) {
      const Board::Batch planned = board_.Plan(lane_, batch, now);
      if (planned.gate != 0) {
        steps_.push_back({Step::kWrite, static_cast<uint32_t>(planned.gate)});
        steps_.push_back({Step::kWait, static_cast<uint32_t>(planned.gate)});
        ++gates;
      }
      board_.Admit(*lane_, planned);
    }
    steps_.push_back({Step::kKernel, 0});
    ++launched;
    lane_->Leave(Lane::kLaunch);
  }

  void Seal() {
    if (const uint64_t position = board_.Seal(*lane_)) {
      steps_.push_back({Step::kWrite, static_cast<uint32_t>(position)});
      lane_->Leave(Lane::kSeal);
    }
  }

  bool Advance() {
    if (steps_.empty()) return false;
    const Step step = steps_.front();
    if (step.kind == Step::kWait && static_cast<int32_t>(words_.released - step.value) < 0) {
      return false;
    }
    if (step.kind == Step::kWrite) words_.reached = step.value;
    if (step.kind == Step::kKernel) ++ran;
    steps_.pop_front();
    return true;
  }

  void Drain() {
    while (Advance()) {
    }
  }

  // As a synchronize call or the prober would.
  void Query(absl::Time now = {}) {
    if (steps_.empty()) board_.Complete(*lane_, lane_->Ticket(), now);
  }

  Lane& lane() { return *lane_; }

  int launched = 0;
  int ran = 0;
  int gates = 0;

 private:
  struct Step {
    enum Kind { kWrite, kWait, kKernel } kind;
    uint32_t value;
  };

  Board& board_;
  Words words_{};
  std::shared_ptr<Lane> lane_;
  std::deque<Step> steps_;
};

TEST(Board, StopsABacklogAtTheNextGate) {
  Board board;
  Model stream(board);
  for (int i = 0; i < 20; ++i) stream.Launch();
  while (stream.ran < 5) stream.Advance();
  board.Close({});
  EXPECT_TRUE(board.Look({}).running);
  stream.Drain();
  EXPECT_EQ(stream.ran, 8);
  EXPECT_FALSE(board.Look({}).running);
  EXPECT_TRUE(board.Look({}).pending);
  board.Open({});
  stream.Drain();
  EXPECT_EQ(stream.ran, 20);
}

TEST(Board, ACommandAfterAHoldJoinsNoOpenBatch) {
  Board board;
  Model stream(board);
  stream.Launch();
  board.Close({});
  stream.Launch();
  stream.Drain();
  EXPECT_EQ(stream.ran, 1);
}

TEST(Board, ABurstOnAnIdleDeviceStartsWithoutAGate) {
  Board board;
  Model stream(board);
  stream.Launch();
  EXPECT_EQ(stream.gates, 0);
  EXPECT_TRUE(board.Look({}).pending);
}

TEST(Board, ASealShowsTheEndWithoutTheDriver) {
  Board board;
  Model stream(board);
  stream.Launch();
  stream.Seal();
  EXPECT_TRUE(board.Look({}).pending);
  stream.Drain();
  EXPECT_FALSE(board.Look({}).pending);
}

TEST(Board, AStaleTicketCompletesNothing) {
  Board board;
  Model stream(board);
  stream.Launch();
  const uint64_t ticket = stream.lane().Ticket();
  stream.Launch();
  EXPECT_TRUE(board.Complete(stream.lane(), ticket, {}));
}

TEST(Board, AnAbandonedLaneRunsOut) {
  Board board;
  Model stream(board);
  board.Close({});
  for (int i = 0; i < 9; ++i) stream.Launch();
  board.Abandon(stream.lane());
  stream.Drain();
  EXPECT_EQ(stream.ran, 9);
  EXPECT_FALSE(board.Look({}).pending);
}

TEST(Board, CountsEachCommandOnceWhateverBecomesOfItsLane) {
  Board board;
  Model finished(board);
  Model abandoned(board);
  finished.Launch();
  finished.lane().Enter();
  finished.lane().Leave(Lane::kOtherCommand);
  finished.Seal();
  finished.Drain();
  finished.Query();
  abandoned.Launch();
  board.Abandon(abandoned.lane());
  EXPECT_EQ(board.Look({}).launches, 2);
  abandoned.Launch();
  board.CountLate(abandoned.lane());
  EXPECT_EQ(board.Look({}).launches, 3);
  EXPECT_EQ(board.Look({}).commands, 4);
}

TEST(Board, SizesBatchesByMeasuredTime) {
  Board board;
  Model stream(board);
  for (int i = 0; i < 100; ++i) stream.Launch();
  stream.Drain();
  const absl::Time now = absl::Time() + absl::Milliseconds(10);
  stream.Query(now);
  stream.gates = 0;
  for (int i = 0; i < 400; ++i) stream.Launch(absl::Milliseconds(4), now);
  EXPECT_EQ(stream.gates, 9);  // Ten batches of forty 100 µs kernels; the first needs no gate.
}

TEST(Board, ABatchOfTinyKernelsHasABoundedCount) {
  Board board;
  Model stream(board);
  for (int i = 0; i < 1000; ++i) stream.Launch();
  stream.Drain();
  const absl::Time now = absl::Time() + absl::Milliseconds(1);
  stream.Query(now);
  for (int i = 0; i < 2000; ++i) stream.Launch(absl::Milliseconds(4), now);
  board.Close(now);
  stream.Drain();
  EXPECT_EQ(stream.ran, 1000 + 512);
}

// Whatever the interleaving: once a closed board says that nothing runs, nothing does; it says that
// nothing is pending only when that is so; and all runs in the end.
TEST(Board, KeepsItsWordUnderRandomInterleavings) {
  int quiet_holds = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Board board;
    std::deque<Model> streams;
    for (int i = 0; i < 3; ++i) streams.emplace_back(board);
    const auto total = [&streams](int Model::* count) {
      return streams[0].*count + streams[1].*count + streams[2].*count;
    };
    bool open = true;
    int ran_when_quiet = -1;
    for (int step = 0; step < 600; ++step) {
      Model& stream = streams[random() % streams.size()];
      const unsigned move = random() % 100;
      if (move < 20) {
        stream.Launch();
      } else if (move < 24) {
        stream.Seal();
      } else if (move < 34) {
        stream.Query();
      } else if (move < 37) {
        (open = !open) ? board.Open({}) : board.Close({});
        ran_when_quiet = -1;
      } else {
        stream.Advance();
      }
      const Board::State state = board.Look({});
      const int ran = total(&Model::ran);
      ASSERT_EQ(state.launches, total(&Model::launched));
      ASSERT_TRUE(state.pending || ran == total(&Model::launched));
      ASSERT_TRUE(ran_when_quiet < 0 || ran == ran_when_quiet);
      if (!open && !state.running && ran_when_quiet < 0) {
        ran_when_quiet = ran;
        ++quiet_holds;
      }
    }
    board.Open({});
    for (Model& stream : streams) {
      stream.Drain();
      stream.Query();
    }
    ASSERT_EQ(total(&Model::ran), total(&Model::launched));
    ASSERT_FALSE(board.Look({}).pending);
  }
  EXPECT_GT(quiet_holds, 300);
}

}  // namespace
}  // namespace weir::cuda
