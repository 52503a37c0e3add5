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
  WithdrawConfirmation();
  running_ = running_ || StartThread("weir-controls", [this] { Run(); });
  work_.Signal();
}

void Controls::Request(absl::Duration slice, bool frozen) {
  const Setting setting{static_cast<uint32_t>(absl::ToInt64Microseconds(slice)), frozen};
  const MutexLock lock(mutex_);
  // A new channel thaws its group, so each renewal of a freeze looks again.
  if (setting == wanted_ && !setting.frozen) return;
  wanted_ = setting;
  if (!frozen) WithdrawConfirmation();
  work_.Signal();
}

Controls::State Controls::state() {
  const MutexLock lock(mutex_);
  return Current();
}

Controls::State Controls::Current() const {
  State state = abilities_;
  state.frozen = freeze_ == Freeze::kConfirmed;
  return state;
}

void Controls::WithdrawConfirmation() {
  if (freeze_ == Freeze::kConfirmed) freeze_ = Freeze::kUncertain;
}

void Controls::AwaitThaw() {
  const absl::Time deadline = MonotonicNow() + absl::Seconds(1);
  mutex_.Lock();
  while (freeze_ != Freeze::kOff && MonotonicNow() < deadline) {
    mutex_.Unlock();
    applied_.WaitUntil(deadline);
    mutex_.Lock();
  }
  mutex_.Unlock();
}

void Controls::Run() {
  auto& channels = PerProcess<Channels>();
  State abilities;
  while (true) {
    mutex_.Lock();
    const bool rescan = std::exchange(rescan_, false);
    const Setting wanted = wanted_;
    if (wanted.frozen && freeze_ == Freeze::kOff) freeze_ = Freeze::kUncertain;
    mutex_.Unlock();

    if (rescan) {
      const std::string trouble = channels.Adopt(device_id_);
      abilities.can_slice = abilities.can_freeze = trouble.empty();
      abilities.note = trouble.empty() ? "" : "gates only: " + trouble;
    }
    const Channels::Outcome outcome = channels.Apply(device_id_, wanted);
    if (outcome.slice_refused) {
      abilities.can_slice = false;
      abilities.note = "the driver refused a time slice";
    }
    if (outcome.freeze_refused) {
      abilities.can_freeze = false;
      abilities.note = "the driver refused a freeze";
    }

    mutex_.Lock();
    const bool thaw_failed = !wanted.frozen && outcome.freeze_refused;
    const State before = Current();
    abilities_ = abilities;
    if (wanted.frozen && wanted_.frozen && !rescan_ && outcome.groups > 0 &&
        !outcome.freeze_refused) {
      freeze_ = Freeze::kConfirmed;
    } else {
      freeze_ = wanted.frozen || thaw_failed ? Freeze::kUncertain : Freeze::kOff;
    }
    if (Current() != before) changed_.Signal();
    mutex_.Unlock();
    applied_.Signal();
    work_.WaitUntil(thaw_failed ? MonotonicNow() + absl::Milliseconds(50) : absl::InfiniteFuture());
  }
}

}  // namespace weir::nvidia
