#include "scheduler/devices/clock_watch.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "base/nvml.h"
#include "base/system.h"

namespace weir {
namespace {

// The driver renews its figures this often.
constexpr absl::Duration kInterval = absl::Milliseconds(100);
// Rests lift the clock at times, which is no reason to end them.
constexpr absl::Duration kMemory = absl::Milliseconds(250);
// An open NVML keeps the driver from being unloaded, and is slow to open again.
constexpr absl::Duration kLinger = absl::Seconds(5);
constexpr absl::Duration kRetry = absl::Minutes(10);

template <typename... Arguments>
bool Ask(const char* name, Arguments... arguments) {
  return nvml::Call(name, arguments...) == nvml::kSuccess;
}

class Card {
 public:
  explicit Card(const std::string& uuid) {
    if (Ask("nvmlDeviceGetHandleByUUID", uuid.c_str(), &handle_)) {
      Ask("nvmlDeviceGetMaxClockInfo", handle_, kCoreClock, &fastest_);
    }
  }

  // The reasons are far cheaper to read than the clock.
  bool IsThrottled(absl::Time now) {
    uint64_t reasons = 0;
    unsigned clock = 0;
    if (fastest_ != 0 && Ask("nvmlDeviceGetCurrentClocksEventReasons", handle_, &reasons) &&
        (reasons & kPowerOrHeat) != 0 &&
        Ask("nvmlDeviceGetClockInfo", handle_, kCoreClock, &clock) &&
        clock < kThrottledBelow * fastest_) {
      throttled_until_ = now + kMemory;
    }
    return now < throttled_until_;
  }

 private:
  static constexpr int kCoreClock = 1;
  // The power cap, the hardware's own slowdown, and heat.
  static constexpr uint64_t kPowerOrHeat = 0x4 | 0x8 | 0x20;

  nvml::Handle handle_ = nullptr;
  unsigned fastest_ = 0;
  absl::Time throttled_until_ = absl::InfinitePast();
};

// If it cannot, it waits until that is worth trying again.
bool StartNvml() {
  const nvml::Result result =
      nvml::IsInstalled() ? nvml::Call("nvmlInit_v2") : nvml::kDriverNotLoaded;
  if (result == nvml::kSuccess) return true;
  if (result != nvml::kDriverNotLoaded) {
    Say("no job will rest, since NVML cannot be asked for clocks: " + nvml::Describe(result));
  }
  absl::SleepFor(kRetry);
  return false;
}

}  // namespace

ClockWatch::ClockWatch(Node& node) : node_(&node) { node_->AddObserver(*this); }

std::vector<std::string> ClockWatch::Wanted() const {
  std::vector<std::string> devices = node_->dispatcher.core().ClocksWanted();
  std::erase_if(devices, std::not_fn(MayBeNvidia));
  return devices;
}

void ClockWatch::Decided(absl::Time /*now*/, absl::Duration /*took*/) {
  scheduling_mutex.AssertHeld();
  if (watching_ || Wanted().empty()) return;
  watching_ = true;
  worker_.Post([this] {
    if (StartNvml()) {
      Watch();
      nvml::Call("nvmlShutdown");
    }
    const MutexLock lock(scheduling_mutex);
    watching_ = false;
  });
}

void ClockWatch::Watch() {
  std::map<std::string, Card> cards;
  for (absl::Time wanted_at = MonotonicNow(); MonotonicNow() < wanted_at + kLinger;
       absl::SleepFor(kInterval)) {
    scheduling_mutex.Lock();
    const std::vector<std::string> devices = Wanted();
    scheduling_mutex.Unlock();
    if (devices.empty()) continue;
    wanted_at = MonotonicNow();

    // A tenant names its own device, so names that are no longer wanted must not pile up.
    std::erase_if(cards,
                  [&](const auto& card) { return std::ranges::count(devices, card.first) == 0; });
    std::map<std::string, bool> throttled;
    for (const std::string& id : devices) {
      throttled[id] = cards.try_emplace(id, id).first->second.IsThrottled(MonotonicNow());
    }
    const MutexLock lock(scheduling_mutex);
    for (const auto& [id, answer] : throttled) node_->dispatcher.core().SetThrottled(id, answer);
    node_->dispatcher.Decide();
  }
}

}  // namespace weir
