#include "scheduler/server/clock_watch.h"

#include <chrono>
#include <map>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "scheduler/base/nvml.h"
#include "scheduler/base/system.h"

namespace weir {
namespace {

// The driver renews its figures this often.
constexpr std::chrono::milliseconds kInterval(100);
// Rests lift the clock at times, which is no reason to end them.
constexpr absl::Duration kMemory = absl::Milliseconds(250);
// An open NVML keeps the driver from being unloaded, and is slow to open again.
constexpr std::chrono::seconds kLinger(5);
constexpr std::chrono::minutes kRetry(10);

bool IsThrottled(const std::string& uuid) {
  constexpr int kCoreClock = 1;
  // The power cap, the hardware's own slowdown, and heat.
  constexpr uint64_t kPowerOrHeat = 0x4 | 0x8 | 0x20;
  nvml::Handle card = nullptr;
  unsigned clock = 0;
  unsigned fastest = 0;
  uint64_t reasons = 0;
  const auto ask = [](auto... arguments) { return nvml::Call(arguments...) == nvml::kSuccess; };
  return ask("nvmlDeviceGetHandleByUUID", uuid.c_str(), &card) &&
         ask("nvmlDeviceGetCurrentClocksEventReasons", card, &reasons) &&
         (reasons & kPowerOrHeat) != 0 && ask("nvmlDeviceGetClockInfo", card, kCoreClock, &clock) &&
         ask("nvmlDeviceGetMaxClockInfo", card, kCoreClock, &fastest) && clock < 0.95 * fastest;
}

}  // namespace

ClockWatch::ClockWatch(Node& node) : node_(node) { node_.AddObserver(*this); }

void ClockWatch::Decided(absl::Time /*now*/, absl::Duration /*took*/) {
  if ((started_ && !waiting_) || node_.ClocksWanted().empty()) return;
  if (!std::exchange(started_, true)) std::thread([this] { Run(); }).detach();
  waiting_ = false;
  wanted_.notify_one();
}

void ClockWatch::Watch(std::unique_lock<std::mutex>& lock) {
  std::map<std::string, absl::Time> throttled_until;
  while (true) {
    const std::vector<std::string> devices = node_.ClocksWanted();
    if (devices.empty()) {
      throttled_until.clear();
      waiting_ = true;
      if (!wanted_.wait_for(lock, kLinger, [this] { return !waiting_; })) return;
      continue;
    }
    lock.unlock();
    const absl::Time now = MonotonicNow();
    std::erase_if(throttled_until, [now](const auto& entry) { return entry.second <= now; });
    for (const std::string& device : devices) {
      if (IsThrottled(device)) throttled_until[device] = now + kMemory;
    }
    lock.lock();
    for (const std::string& device : devices) {
      node_.SetThrottled(device, throttled_until.contains(device));
    }
    wanted_.wait_for(lock, kInterval, [] { return false; });
  }
}

void ClockWatch::Run() {
  if (nvml::Library() == nullptr) return;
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
