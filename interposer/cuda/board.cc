#include "interposer/cuda/board.h"

#include <algorithm>
#include <utility>

namespace weir::cuda {
namespace {

// The device compares positions cyclically, so "for good" is as far ahead as it can tell.
constexpr uint64_t kFarAhead = 1U << 30;

bool IsGate(uint64_t position) { return position % 2 == 0; }

}  // namespace

void Board::Release(Lane& lane, uint64_t position) {
  lane.released_ = position;
  lane.words_.released.store(position);
}

Board::Batch Board::Plan(const std::shared_ptr<Lane>& shared, absl::Duration length,
                         absl::Time now) {
  Lane& lane = *shared;
  const std::lock_guard lock(mutex_);
  if (lane.abandoned_) return {};
  const uint64_t entered = lane.entered_.load();
  // With nothing ahead of it, an open gate would be passed at once. It would only add latency.
  const bool starts_at_once = open_ && active_.empty() && !lane.may_be_waiting_;
  lane.may_be_waiting_ = false;
  if (!lane.active_) {
    lane.active_ = true;
    lane.measured_count_ = entered - 1;
    lane.measured_at_ = now;
    active_.push_back(shared);
  }
  lane.position_ = std::max(2 * entered, (lane.position_ | 1) + 1);
  if (open_) Release(lane, lane.position_);
  if (starts_at_once) lane.words_.reached.store(lane.position_);
  return {.gate = starts_at_once ? 0 : lane.position_,
          .end = entered - 1 + lane.cost_.CommandsIn(length, CostEstimate::kMostOnCuda),
          .closings = closings_};
}

void Board::Admit(Lane& lane, const Batch& batch) {
  const std::lock_guard lock(mutex_);
  if (batch.closings == closings_) lane.batch_end_.store(batch.end);
}

void Board::EndBatch(Lane& lane) {
  const std::lock_guard lock(mutex_);
  lane.batch_end_.store(0);
  lane.may_be_waiting_ = true;
}

uint64_t Board::Seal(Lane& lane) {
  EndBatch(lane);
  const std::lock_guard lock(mutex_);
  uint64_t ticket = lane.Ticket();
  // A command that another thread is submitting right now could land behind the seal.
  if (!lane.active_ || !IsGate(lane.position_) || ticket == 0 ||
      !lane.entered_.compare_exchange_strong(ticket, ticket + 1)) {
    return 0;
  }
  lane.sealed_ticket_ = ticket + 1;
  lane.position_ = std::max(2 * lane.sealed_ticket_, lane.position_) + 1;
  return lane.position_;
}

void Board::Measure(Lane& lane, uint64_t count, absl::Time now) const {
  count = std::max(count, lane.measured_count_);
  const absl::Duration elapsed = open_ ? now - lane.measured_at_ : absl::ZeroDuration();
  lane.cost_.Observe(count - lane.measured_count_, std::max(elapsed, absl::ZeroDuration()));
  lane.measured_count_ = count;
  lane.measured_at_ = now;
}

void Board::Tally(Lane& lane) {
  const uint64_t launches = lane.left_[Lane::kLaunch].load();
  const uint64_t others = lane.left_[Lane::kOtherCommand].load();
  launches_ += launches - std::exchange(lane.tallied_launches_, launches);
  others_ += others - std::exchange(lane.tallied_others_, others);
}

bool Board::Finish(Lane& lane, uint64_t ticket, absl::Time now) {
  if (!lane.active_ || ticket == 0 || lane.entered_.load() != ticket) return false;
  // A command that enters from here on is either seen below, or finds no batch to join.
  lane.batch_end_.store(0);
  if (lane.entered_.load() != ticket) return false;
  Measure(lane, ticket, now);
  Tally(lane);
  lane.position_ |= 1;
  lane.words_.reached.store(lane.position_);
  Release(lane, lane.position_);
  lane.active_ = false;
  return true;
}

void Board::DropFinished() {
  std::erase_if(active_, [](const auto& lane) { return !lane->active_; });
}

bool Board::Complete(Lane& lane, uint64_t ticket, absl::Time now) {
  const std::lock_guard lock(mutex_);
  if (Finish(lane, ticket, now)) DropFinished();
  return !active_.empty();
}

void Board::Abandon(Lane& lane) {
  const std::lock_guard lock(mutex_);
  lane.batch_end_.store(0);
  lane.abandoned_ = true;
  lane.active_ = false;
  Release(lane, lane.position_ + kFarAhead);
  Tally(lane);
  DropFinished();
}

void Board::CountLate(Lane& lane) {
  const std::lock_guard lock(mutex_);
  Tally(lane);
}

bool Board::IsActive(const Lane& lane) {
  const std::lock_guard lock(mutex_);
  return lane.active_;
}

bool Board::NeedsProbe(const Lane& lane) {
  const std::lock_guard lock(mutex_);
  return lane.active_ && IsGate(lane.position_);
}

std::vector<Board::Work> Board::Unfinished() {
  std::vector<Work> work;
  const std::lock_guard lock(mutex_);
  work.reserve(active_.size());
  for (const auto& lane : active_) work.push_back({lane, lane->Ticket()});
  return work;
}

std::vector<Board::Work> Board::Probeworthy(bool eager) {
  std::vector<Work> work;
  const std::lock_guard lock(mutex_);
  for (const auto& lane : active_) {
    const uint64_t ticket = lane->Ticket();
    const bool settled = std::exchange(lane->probed_ticket_, ticket) == ticket || eager;
    const bool in_last_batch = IsGate(lane->position_) && lane->Reached() == lane->position_ &&
                               lane->position_ <= lane->released_;
    if (ticket != 0 && settled && in_last_batch) work.push_back({lane, ticket});
  }
  return work;
}

void Board::Open(absl::Time now) {
  const std::lock_guard lock(mutex_);
  for (const auto& lane : active_) {
    Release(*lane, lane->position_);
    lane->measured_at_ = now;
  }
  open_ = true;
}

void Board::Close(absl::Time now) {
  const std::lock_guard lock(mutex_);
  ++closings_;
  for (const auto& lane : active_) {
    lane->batch_end_.store(0);
    // The device writes `reached` before it reads `released`. So once `reached` has stood still
    // across the store, no later gate can have been passed. The gate that it names may have been:
    // that one stays open, which leaves no doubt about which batch is the last.
    const uint64_t released = lane->released_;
    uint64_t reached = 0;
    do {
      reached = lane->Reached();
      Release(*lane, std::min(released, reached));
    } while (lane->Reached() != reached);
    Measure(*lane, (reached - 1) / 2, now);
  }
  open_ = false;
}

Board::State Board::Look(absl::Time now) {
  const std::lock_guard lock(mutex_);
  State state{.open = open_};
  for (const auto& lane : active_) {
    const uint64_t reached = lane->Reached();
    if (!IsGate(reached) && reached == lane->position_ &&
        Finish(*lane, lane->sealed_ticket_, now)) {
      continue;
    }
    Measure(*lane, (reached - 1) / 2, now);
    Tally(*lane);
    state.pending = true;
    state.progress += reached;
    state.running |= open_ || (IsGate(reached) && reached <= lane->released_);
  }
  DropFinished();
  state.launches = launches_;
  state.commands = launches_ + others_;
  return state;
}

}  // namespace weir::cuda
