#include "lab/sim/gpu_model.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace weir::sim {
namespace {

constexpr Nanos kClockTick = 10 * kMilli;
constexpr double kClockMemory = 100 * kMilli;

}  // namespace

size_t GpuModel::Add(GpuContext& context) {
  ring_.push_back(&context);
  throttles_ = throttles_ || context.clock() < 1;
  return ring_.size() - 1;
}

void GpuModel::Update() {
  Account();
  Plan();
}

void GpuModel::Refresh(size_t place) {
  if (ring_[place]->Runnable()) {
    runnable_.insert(place);
  } else {
    runnable_.erase(place);
  }
}

void GpuModel::Account() {
  const Nanos since = std::exchange(settled_at_, events_.now());
  if (phase_ == Phase::kSwitching) switching_ += settled_at_ - since;
  if (phase_ == Phase::kRunning && settled_at_ > since) {
    GpuContext& context = *ring_[resident_];
    const auto elapsed = static_cast<double>(settled_at_ - since);
    drag_ += elapsed * (1 - context.clock());
    context.Ran(since, elapsed * clock_ / context.clock());
    Refresh(resident_);
  }
  if (throttles_ && settled_at_ >= adjusted_at_ + kClockTick) AdjustClock();
}

void GpuModel::AdjustClock() {
  const Nanos now = events_.now();
  const auto elapsed = static_cast<double>(now - std::exchange(adjusted_at_, now));
  const double sustainable = 1 - std::exchange(drag_, 0) / elapsed;
  clock_ = std::lerp(sustainable, clock_, std::exp(-elapsed / kClockMemory));
}

Nanos GpuModel::SliceOf(size_t place) const {
  const Nanos slice = ring_[place]->slice();
  return slice > 0 ? slice : hardware_.slice;
}

void GpuModel::SwitchTo(size_t place) {
  const Nanos saved = events_.now() + hardware_.save;
  resident_ = place;
  phase_ = Phase::kSwitching;
  switch_ends_ = saved + hardware_.restore;
  slice_ends_ = std::max(saved + SliceOf(place), switch_ends_ + kMicro);
  alarm_.WakeBy(switch_ends_);
}

void GpuModel::Plan() {
  const Nanos now = events_.now();
  if (phase_ == Phase::kSwitching && now < switch_ends_) return alarm_.WakeBy(switch_ends_);
  if (runnable_.empty()) {
    phase_ = Phase::kIdle;
    return;
  }
  const bool stays = runnable_.contains(resident_);
  const bool has_rival = runnable_.size() > 1;
  if (stays) {
    const Nanos slice = SliceOf(resident_);
    if (phase_ == Phase::kIdle || slice_ends_ > now + slice) slice_ends_ = now + slice;
    // Slices follow each other while nobody else wants the device, so a newcomer waits for a part
    // of one.
    if (now > slice_ends_) slice_ends_ += (now - slice_ends_ + slice - 1) / slice * slice;
  }
  if (!stays || (has_rival && now == slice_ends_)) {
    const auto next = runnable_.upper_bound(resident_);
    return SwitchTo(next != runnable_.end() ? *next : *runnable_.begin());
  }

  phase_ = Phase::kRunning;
  GpuContext& context = *ring_[resident_];
  Nanos next = now + std::llround(std::ceil(context.Dispatch() * context.clock() / clock_));
  if (has_rival) next = std::min(next, slice_ends_);
  if (throttles_) next = std::min(next, adjusted_at_ + kClockTick);
  alarm_.WakeBy(next);
}

}  // namespace weir::sim
