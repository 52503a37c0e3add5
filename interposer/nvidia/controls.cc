#include "interposer/nvidia/controls.h"

#include <utility>

#include "base/clock.h"
#include "interposer/hook/guest.h"

namespace weir::nvidia {

Controls::Controls(std::string device_id, Wakeup& changed)
    : device_id_(std::move(device_id)), changed_(changed) {}

void Controls::ContextMade() {
  // Only a device with a UUID can be NVIDIA's.
  if (!device_id_.starts_with("GPU-")) return;
  const MutexLock lock(mutex_);
  rescan_ = true;
  state_.frozen = false;
  running_ = running_ || StartThread("weir-controls", [this] { Run(); });
  work_.Signal();
}

void Controls::Request(absl::Duration slice, bool frozen) {
  const Setting setting{static_cast<uint32_t>(absl::ToInt64Microseconds(slice)), frozen};
  const MutexLock lock(mutex_);
  // A new channel thaws its group, so each renewal of a freeze looks again.
  if (setting == wanted_ && !setting.frozen) return;
  wanted_ = setting;
  state_.frozen = state_.frozen && setting.frozen;
  work_.Signal();
}

Controls::State Controls::state() {
  const MutexLock lock(mutex_);
  return state_;
}

void Controls::AwaitThaw() {
  const absl::Time deadline = MonotonicNow() + absl::Seconds(1);
  mutex_.Lock();
  while (may_be_frozen_ && MonotonicNow() < deadline) {
    mutex_.Unlock();
    settled_.WaitUntil(deadline);
    mutex_.Lock();
  }
  mutex_.Unlock();
}

void Controls::Run() {
  auto& channels = Single<Channels>();
  State state;
  while (true) {
    mutex_.Lock();
    const bool rescan = std::exchange(rescan_, false);
    const Setting wanted = wanted_;
    may_be_frozen_ = may_be_frozen_ || wanted.frozen;
    mutex_.Unlock();

    if (rescan) {
      const std::string trouble = channels.Adopt(device_id_);
      state.can_slice = state.can_freeze = trouble.empty();
      state.note = trouble.empty() ? "" : "gates only: " + trouble;
    }
    const Channels::Outcome outcome = channels.Apply(device_id_, wanted);
    if (outcome.slice_refused) {
      state.can_slice = false;
      state.note = "the driver refused a time slice";
    }
    if (outcome.freeze_refused) {
      state.can_freeze = false;
      state.note = "the driver refused a freeze";
    }

    mutex_.Lock();
    const bool thaw_failed = !wanted.frozen && outcome.freeze_refused;
    may_be_frozen_ = wanted.frozen || thaw_failed;
    state.frozen = wanted.frozen && wanted_.frozen && !rescan_ && outcome.groups > 0 &&
                   !outcome.freeze_refused;
    if (std::exchange(state_, state) != state) changed_.Signal();
    mutex_.Unlock();
    settled_.Signal();
    work_.WaitUntil(thaw_failed ? MonotonicNow() + absl::Milliseconds(50) : absl::InfiniteFuture());
  }
}

}  // namespace weir::nvidia
