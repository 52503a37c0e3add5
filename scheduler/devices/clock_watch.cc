#include "scheduler/devices/clock_watch.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/nvml.h"
#include "base/system.h"

namespace weir {
namespace {

// The driver renews its figures this often.
constexpr std::chrono::milliseconds kInterval(100);
// Rests lift the clock at times, which is no reason to end them.
constexpr absl::Duration kMemory = absl::Milliseconds(250);
// An open NVML keeps the driver from being unloaded, and is slow to open again.
constexpr std::chrono::seconds kLinger(5);
constexpr std::chrono::minutes kRetry(10);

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

}  // namespace

ClockWatch::ClockWatch(Node& node) : node_(node) { node_.AddObserver(*this); }

void ClockWatch::Decided(absl::Time /*now*/, absl::Duration /*took*/) {
  if ((started_ && !waiting_) || node_.ClocksWanted().empty()) return;
  if (!std::exchange(started_, true)) std::thread([this] { Run(); }).detach();
  waiting_ = false;
  wanted_.notify_one();
}

void ClockWatch::Watch(std::unique_lock<std::mutex>& lock) {
  std::map<std::string, Card> cards;
  while (true) {
    const std::vector<std::string> devices = node_.ClocksWanted();
    if (devices.empty()) {
      waiting_ = true;
      if (!wanted_.wait_for(lock, kLinger, [this] { return !waiting_; })) return;
      continue;
    }
    lock.unlock();
    // A tenant names its own device, so names that are no longer wanted must not pile up.
    std::erase_if(cards,
                  [&](const auto& card) { return std::ranges::count(devices, card.first) == 0; });
    std::map<std::string, bool> throttled;
    for (const std::string& id : devices) {
      throttled[id] = cards.try_emplace(id, id).first->second.IsThrottled(MonotonicNow());
    }
    lock.lock();
    for (const auto& [id, answer] : throttled) node_.SetThrottled(id, answer);
    wanted_.wait_for(lock, kInterval, [] { return false; });
  }
}

void ClockWatch::Run() {
  if (!nvml::IsInstalled()) return;
  while (true) {
    if (const nvml::Result result = nvml::Call("nvmlInit_v2"); result != nvml::kSuccess) {
      if (result != nvml::kDriverNotLoaded) {
        Say("no job will rest, since NVML cannot be asked for clocks: " + nvml::Describe(result));
      }
      std::this_thread::sleep_for(kRetry);
    } else {
      std::unique_lock lock(node_.loop().mutex());
      Watch(lock);
      lock.unlock();
      nvml::Call("nvmlShutdown");
    }
    std::unique_lock lock(node_.loop().mutex());
    waiting_ = node_.ClocksWanted().empty();
    wanted_.wait(lock, [this] { return !waiting_; });
  }
}

}  // namespace weir
