#include "interposer/cuda/device_gates.h"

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
  explicit Model(DeviceGates& device)
      : gates_(device), stream_(std::make_shared<ShadowStream>(words_)) {}

  void Launch(absl::Duration batch = absl::Microseconds(200), absl::Time now = {}) {
    if (!stream_->Enter()) {
      const DeviceGates::Batch planned = gates_.Plan(stream_, batch, now);
      if (planned.gate != 0) {
        steps_.push_back({Step::kWrite, static_cast<uint32_t>(planned.gate)});
        steps_.push_back({Step::kWait, static_cast<uint32_t>(planned.gate)});
        ++gates;
      }
      gates_.Admit(*stream_, planned);
    }
    steps_.push_back({Step::kKernel, 0});
    ++launched;
    stream_->Leave(ShadowStream::kLaunch);
  }

  void MarkEnd() {
    if (const uint64_t position = gates_.MarkEnd(*stream_)) {
      steps_.push_back({Step::kWrite, static_cast<uint32_t>(position)});
      stream_->Leave(ShadowStream::kEndMark);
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

  // As a synchronize call or the poller would.
  void Query(absl::Time now = {}) {
    if (steps_.empty()) gates_.Complete(*stream_, stream_->SubmittedCount(), now);
  }

  ShadowStream& shadow() { return *stream_; }

  int launched = 0;
  int ran = 0;
  int gates = 0;

 private:
  struct Step {
    enum Kind { kWrite, kWait, kKernel } kind;
    uint32_t value;
  };

  DeviceGates& gates_;
  GateWords words_{};
  std::shared_ptr<ShadowStream> stream_;
  std::deque<Step> steps_;
};

TEST(DeviceGates, StopsABacklogAtTheNextGate) {
  DeviceGates gates;
  Model stream(gates);
  for (int i = 0; i < 20; ++i) stream.Launch();
  while (stream.ran < 5) stream.Advance();
  gates.Close({});
  EXPECT_TRUE(gates.Look({}).running);
  stream.Drain();
  EXPECT_EQ(stream.ran, 8);
  EXPECT_FALSE(gates.Look({}).running);
  EXPECT_TRUE(gates.Look({}).pending);
  gates.Open({});
  stream.Drain();
  EXPECT_EQ(stream.ran, 20);
}

TEST(DeviceGates, ACommandAfterAHoldJoinsNoOpenBatch) {
  DeviceGates gates;
  Model stream(gates);
  stream.Launch();
  gates.Close({});
  stream.Launch();
  stream.Drain();
  EXPECT_EQ(stream.ran, 1);
}

TEST(DeviceGates, ABurstOnAnIdleDeviceStartsWithoutAGate) {
  DeviceGates gates;
  Model stream(gates);
  stream.Launch();
  EXPECT_EQ(stream.gates, 0);
  EXPECT_TRUE(gates.Look({}).pending);
}

TEST(DeviceGates, AnEndMarkShowsTheEndWithoutTheDriver) {
  DeviceGates gates;
  Model stream(gates);
  stream.Launch();
  stream.MarkEnd();
  EXPECT_TRUE(gates.Look({}).pending);
  stream.Drain();
  EXPECT_FALSE(gates.Look({}).pending);
}

TEST(DeviceGates, AStaleCountCompletesNothing) {
  DeviceGates gates;
  Model stream(gates);
  stream.Launch();
  const uint64_t submitted = stream.shadow().SubmittedCount();
  stream.Launch();
  EXPECT_TRUE(gates.Complete(stream.shadow(), submitted, {}));
}

TEST(DeviceGates, AnAbandonedStreamRunsOut) {
  DeviceGates gates;
  Model stream(gates);
  gates.Close({});
  for (int i = 0; i < 9; ++i) stream.Launch();
  gates.Abandon(stream.shadow());
  stream.Drain();
  EXPECT_EQ(stream.ran, 9);
  EXPECT_FALSE(gates.Look({}).pending);
}

TEST(DeviceGates, CountsEachCommandOnceWhateverBecomesOfItsStream) {
  DeviceGates gates;
  Model finished(gates);
  Model abandoned(gates);
  finished.Launch();
  finished.shadow().Enter();
  finished.shadow().Leave(ShadowStream::kOtherCommand);
  finished.MarkEnd();
  finished.Drain();
  finished.Query();
  abandoned.Launch();
  gates.Abandon(abandoned.shadow());
  EXPECT_EQ(gates.Look({}).launches, 2);
  abandoned.Launch();
  gates.CountLate(abandoned.shadow());
  EXPECT_EQ(gates.Look({}).launches, 3);
  EXPECT_EQ(gates.Look({}).commands, 4);
}

TEST(DeviceGates, SizesBatchesByMeasuredTime) {
  DeviceGates gates;
  Model stream(gates);
  for (int i = 0; i < 100; ++i) stream.Launch();
  stream.Drain();
  const absl::Time now = absl::Time() + absl::Milliseconds(10);
  stream.Query(now);
  stream.gates = 0;
  for (int i = 0; i < 400; ++i) stream.Launch(absl::Milliseconds(4), now);
  EXPECT_EQ(stream.gates, 9);  // Ten batches of forty 100 µs kernels; the first needs no gate.
}

TEST(DeviceGates, ABatchOfTinyKernelsHasABoundedCount) {
  DeviceGates gates;
  Model stream(gates);
  for (int i = 0; i < 1000; ++i) stream.Launch();
  stream.Drain();
  const absl::Time now = absl::Time() + absl::Milliseconds(1);
  stream.Query(now);
  for (int i = 0; i < 2000; ++i) stream.Launch(absl::Milliseconds(4), now);
  gates.Close(now);
  stream.Drain();
  EXPECT_EQ(stream.ran, 1000 + 512);
}

// Whatever the interleaving: once closed gates say that nothing runs, nothing does; they say that
// nothing is pending only when that is so; and all runs in the end.
TEST(DeviceGates, KeepsItsWordUnderRandomInterleavings) {
  int quiet_holds = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    DeviceGates gates;
    std::deque<Model> streams;
    for (int i = 0; i < 3; ++i) streams.emplace_back(gates);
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
        stream.MarkEnd();
      } else if (move < 34) {
        stream.Query();
      } else if (move < 37) {
        (open = !open) ? gates.Open({}) : gates.Close({});
        ran_when_quiet = -1;
      } else {
        stream.Advance();
      }
      const DeviceGates::State state = gates.Look({});
      const int ran = total(&Model::ran);
      ASSERT_EQ(state.launches, total(&Model::launched));
      ASSERT_TRUE(state.pending || ran == total(&Model::launched));
      ASSERT_TRUE(ran_when_quiet < 0 || ran == ran_when_quiet);
      if (!open && !state.running && ran_when_quiet < 0) {
        ran_when_quiet = ran;
        ++quiet_holds;
      }
    }
    gates.Open({});
    for (Model& stream : streams) {
      stream.Drain();
      stream.Query();
    }
    ASSERT_EQ(total(&Model::ran), total(&Model::launched));
    ASSERT_FALSE(gates.Look({}).pending);
  }
  EXPECT_GT(quiet_holds, 300);
}

}  // namespace
}  // namespace weir::cuda
