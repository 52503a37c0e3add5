#include "interposer/cuda/device_gates.h"

#include <algorithm>
#include <utility>

namespace weir::cuda {
namespace {

// The device compares positions cyclically, so "for good" is as far ahead as it can tell.
constexpr uint64_t kFarAhead = 1U << 30;

bool IsGate(uint64_t position) { return position % 2 == 0; }

}  // namespace

// The word has only the low half of the position.
uint64_t DeviceGates::Reached(ShadowStream& stream) const {
  const uint64_t newest = RecordOf(stream).position;
  return newest - static_cast<uint32_t>(newest - stream.words_.reached.load());
}

void DeviceGates::Release(ShadowStream& stream, uint64_t position) {
  RecordOf(stream).released = position;
  stream.words_.released.store(position);
}

DeviceGates::Batch DeviceGates::Plan(const std::shared_ptr<ShadowStream>& stream,
                                     absl::Duration length, absl::Time now) {
  const MutexLock lock(mutex_);
  Record& record = RecordOf(*stream);
  if (record.phase == Phase::kAbandoned) return {};
  const uint64_t entered = stream->entered_.load();
  // With nothing ahead of it, an open gate would be passed at once. It would only add latency.
  const bool starts_at_once = open_ && active_.empty() && !record.may_be_waiting;
  record.may_be_waiting = false;
  if (record.phase == Phase::kIdle) {
    record.phase = Phase::kActive;
    record.measured_count = entered - 1;
    record.measured_at = now;
    active_.push_back(stream);
  }
  record.position = std::max(2 * entered, (record.position | 1) + 1);
  if (open_) Release(*stream, record.position);
  if (starts_at_once) stream->words_.reached.store(record.position);
  return {.gate = starts_at_once ? 0 : record.position,
          .end = entered - 1 + record.cost.CommandsIn(length, CostEstimate::kMostOnCuda),
          .closings = closings_};
}

void DeviceGates::Admit(ShadowStream& stream, const Batch& batch) {
  const MutexLock lock(mutex_);
  if (batch.closings == closings_) stream.batch_end_.store(batch.end);
}

void DeviceGates::EndBatch(ShadowStream& stream) {
  const MutexLock lock(mutex_);
  stream.batch_end_.store(0);
  RecordOf(stream).may_be_waiting = true;
}

uint64_t DeviceGates::MarkEnd(ShadowStream& stream) {
  EndBatch(stream);
  const MutexLock lock(mutex_);
  Record& record = RecordOf(stream);
  uint64_t submitted = stream.SubmittedCount();
  // A command that another thread is submitting right now could land behind the mark.
  if (record.phase != Phase::kActive || !IsGate(record.position) || submitted == 0 ||
      !stream.entered_.compare_exchange_strong(submitted, submitted + 1)) {
    return 0;
  }
  record.count_at_mark = submitted + 1;
  record.position = std::max(2 * record.count_at_mark, record.position) + 1;
  return record.position;
}

void DeviceGates::Measure(ShadowStream& stream, uint64_t count, absl::Time now) {
  Record& record = RecordOf(stream);
  count = std::max(count, record.measured_count);
  const absl::Duration elapsed = open_ ? now - record.measured_at : absl::ZeroDuration();
  record.cost.Observe(count - record.measured_count, std::max(elapsed, absl::ZeroDuration()));
  record.measured_count = count;
  record.measured_at = now;
}

void DeviceGates::AddToTotals(ShadowStream& stream) {
  Record& record = RecordOf(stream);
  const uint64_t launches = stream.left_[ShadowStream::kLaunch].load();
  const uint64_t others = stream.left_[ShadowStream::kOtherCommand].load();
  launches_ += launches - std::exchange(record.counted_launches, launches);
  others_ += others - std::exchange(record.counted_others, others);
}

bool DeviceGates::Finish(ShadowStream& stream, uint64_t submitted, absl::Time now) {
  Record& record = RecordOf(stream);
  if (record.phase != Phase::kActive || submitted == 0 || stream.entered_.load() != submitted) {
    return false;
  }
  // A command that enters from here on is either seen below, or finds no batch to join.
  stream.batch_end_.store(0);
  if (stream.entered_.load() != submitted) return false;
  Measure(stream, submitted, now);
  AddToTotals(stream);
  record.position |= 1;
  stream.words_.reached.store(record.position);
  Release(stream, record.position);
  record.phase = Phase::kIdle;
  return true;
}

void DeviceGates::DropFinished() {
  std::erase_if(active_, [this](const auto& stream) {
    mutex_.AssertHeld();
    return RecordOf(*stream).phase != Phase::kActive;
  });
}

bool DeviceGates::Complete(ShadowStream& stream, uint64_t submitted, absl::Time now) {
  const MutexLock lock(mutex_);
  if (Finish(stream, submitted, now)) DropFinished();
  return !active_.empty();
}

void DeviceGates::Abandon(ShadowStream& stream) {
  const MutexLock lock(mutex_);
  Record& record = RecordOf(stream);
  stream.batch_end_.store(0);
  record.phase = Phase::kAbandoned;
  Release(stream, record.position + kFarAhead);
  AddToTotals(stream);
  DropFinished();
}

void DeviceGates::CountLate(ShadowStream& stream) {
  const MutexLock lock(mutex_);
  AddToTotals(stream);
}

bool DeviceGates::IsActive(ShadowStream& stream) {
  const MutexLock lock(mutex_);
  return RecordOf(stream).phase == Phase::kActive;
}

bool DeviceGates::NeedsPoll(ShadowStream& stream) {
  const MutexLock lock(mutex_);
  const Record& record = RecordOf(stream);
  return record.phase == Phase::kActive && IsGate(record.position);
}

std::vector<DeviceGates::Work> DeviceGates::Unfinished() {
  std::vector<Work> work;
  const MutexLock lock(mutex_);
  work.reserve(active_.size());
  for (const auto& stream : active_) work.push_back({stream, stream->SubmittedCount()});
  return work;
}

std::vector<DeviceGates::Work> DeviceGates::WorthPolling(bool eager) {
  std::vector<Work> work;
  const MutexLock lock(mutex_);
  for (const auto& stream : active_) {
    Record& record = RecordOf(*stream);
    const uint64_t submitted = stream->SubmittedCount();
    const bool paused = std::exchange(record.count_at_poll, submitted) == submitted;
    const bool in_last_batch = IsGate(record.position) && Reached(*stream) == record.position &&
                               record.position <= record.released;
    if (submitted != 0 && (paused || eager) && in_last_batch) work.push_back({stream, submitted});
  }
  return work;
}

void DeviceGates::Open(absl::Time now) {
  const MutexLock lock(mutex_);
  for (const auto& stream : active_) {
    Record& record = RecordOf(*stream);
    Release(*stream, record.position);
    record.measured_at = now;
  }
  open_ = true;
}

void DeviceGates::Close(absl::Time now) {
  const MutexLock lock(mutex_);
  ++closings_;
  for (const auto& stream : active_) {
    stream->batch_end_.store(0);
    // The device writes `reached` before it reads `released`. So once `reached` has stood still
    // across the store, no later gate can have been passed. The gate that it names may have been:
    // that one stays open, which leaves no doubt about which batch is the last.
    const uint64_t released = RecordOf(*stream).released;
    uint64_t reached = 0;
    do {
      reached = Reached(*stream);
      Release(*stream, std::min(released, reached));
    } while (Reached(*stream) != reached);
    Measure(*stream, (reached - 1) / 2, now);
  }
  open_ = false;
}

DeviceGates::State DeviceGates::Look(absl::Time now) {
  const MutexLock lock(mutex_);
  State state{.open = open_};
  for (const auto& stream : active_) {
    const Record& record = RecordOf(*stream);
    const uint64_t reached = Reached(*stream);
    if (!IsGate(reached) && reached == record.position &&
        Finish(*stream, record.count_at_mark, now)) {
      continue;
    }
    Measure(*stream, (reached - 1) / 2, now);
    AddToTotals(*stream);
    state.pending = true;
    state.progress += reached;
    state.running |= open_ || (IsGate(reached) && reached <= record.released);
  }
  DropFinished();
  state.launches = launches_;
  state.commands = launches_ + others_;
  return state;
}

}  // namespace weir::cuda
