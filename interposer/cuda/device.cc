#include "interposer/cuda/device.h"

#include <sched.h>

#include <map>
#include <mutex>
#include <string>

#include "base/clock.h"
#include "interposer/hook/guest.h"
#include "interposer/cuda/driver.h"
#include "interposer/cuda/stream.h"
#include "interposer/hook/hook.h"

namespace weir::cuda {
namespace {

constexpr absl::Duration kUrgentTick = absl::Microseconds(300);
// Most batches end within a millisecond of a stop, and the next tenant waits to hear of it.
constexpr absl::Duration kDrainTick = absl::Microseconds(100);
constexpr int kDrainTicks = 8;
constexpr absl::Duration kLazyTick = absl::Milliseconds(20);
constexpr absl::Duration kStall = absl::Milliseconds(200);

struct Devices {
  std::mutex mutex;
  std::map<CUdevice, Device*> by_ordinal;
};

// As nvidia-smi writes it.
std::string DeviceId(const CUuuid& uuid) {
  std::string id = "GPU";
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) id += '-';
    const auto byte = static_cast<unsigned char>(uuid.bytes[i]);
    id += "0123456789abcdef"[byte / 16];
    id += "0123456789abcdef"[byte % 16];
  }
  return id;
}

}  // namespace

Device* Device::Join(CUdevice ordinal) {
  CUuuid uuid{};
  char name[256] = "";
  if (Driver::Get() == nullptr || driver().cuDeviceGetUuid_v2(&uuid, ordinal) != CUDA_SUCCESS) {
    return nullptr;
  }
  driver().cuDeviceGetName(name, sizeof name - 1, ordinal);
  Tenant& tenant = Tenant::Join(DeviceId(uuid), name);

  auto& devices = Single<Devices>();
  const std::lock_guard lock(devices.mutex);
  Device*& device = devices.by_ordinal[ordinal];
  if (device == nullptr) {
    device = new Device(tenant);
    tenant.Add(device);
    StartThread("weir-probe", [prober = device] { prober->RunProber(); });
  }
  return device;
}

Device* Device::Find(CUdevice ordinal) {
  auto& devices = Single<Devices>();
  const std::lock_guard lock(devices.mutex);
  const auto found = devices.by_ordinal.find(ordinal);
  return found != devices.by_ordinal.end() ? found->second : nullptr;
}

void Device::Complete(std::span<const Board::Work> work) {
  bool more = true;
  const absl::Time now = MonotonicNow();
  for (const auto& [lane, ticket] : work) more = board_.Complete(*lane, ticket, now);
  if (more) {
    ProbeSoon();
  } else {
    tenant_.Progressed();
  }
}

void Device::ProbeSoon() {
  if (!tenant_.urgent() || prober_idle_.load()) return;
  probe_eagerly_.store(true);
  prober_wakeup_.Signal();
}

void Device::Open() { board_.Open(MonotonicNow()); }

void Device::Close() { board_.Close(MonotonicNow()); }

Progress Device::Look() {
  const Board::State state = board_.Look(MonotonicNow());
  if (state.pending && (prober_idle_.load() || (tenant_.urgent() && !prober_urgent_.load()))) {
    prober_wakeup_.Signal();
  }
  return {.pending = state.pending,
          .running = state.running,
          .launches = state.launches,
          .commands = state.commands};
}

void Device::Quit() {
  quitting_.store(true);
  const absl::Time deadline = MonotonicNow() + absl::Seconds(1);
  while (prober_in_driver_.load() && MonotonicNow() < deadline) sched_yield();
}

template <class Ask>
void Device::AskAbout(std::span<const Board::Work> work, Ask ask) {
  for (const auto& [lane, ticket] : work) {
    const std::unique_lock lock(probing_, std::try_to_lock);
    if (!lock) return;
    prober_in_driver_.store(true);
    if (!quitting_.load()) ask(static_cast<Stream&>(*lane), ticket);
    prober_in_driver_.store(false);
  }
}

// After a fault the device reaches no further gate, so the work would look unfinished for ever.
void Device::LookForFaults() {
  std::map<const Context*, CUresult> faults;
  AskAbout(board_.Unfinished(), [&](Stream& stream, uint64_t) {
    // Its context may have ended since the list was made.
    if (!board_.IsActive(stream)) return;
    const auto [fault, is_new] = faults.try_emplace(&stream.context());
    if (is_new) fault->second = stream.context().Fault();
    if (fault->second != CUDA_SUCCESS) stream.GiveUp(fault->second);
  });
}

void Device::RunProber() {
  const InsideHook inside;
  Board::State before;
  absl::Time moved_at = MonotonicNow();
  int drain_ticks = 0;
  while (!quitting_.load()) {
    AskAbout(board_.Probeworthy(probe_eagerly_.exchange(false)),
             [](Stream& stream, uint64_t ticket) { stream.Probe(ticket); });
    // Raised before the look, so that Look either wakes it or has its work seen here.
    prober_idle_.store(true);
    const Board::State state = board_.Look(MonotonicNow());
    if (state.pending) prober_idle_.store(false);
    if (!state.open && !state.running && (before.running || tenant_.urgent())) tenant_.Progressed();
    if (before.pending && !state.pending) tenant_.Progressed();
    if (!before.pending || !state.open || state.progress != before.progress) moved_at = MonotonicNow();
    before = state;
    if (state.pending && MonotonicNow() - moved_at > kStall) {
      LookForFaults();
      moved_at = MonotonicNow();
    }

    // A thread of the program that waits for the work will say when it ends.
    const bool urgent = tenant_.urgent() && (waiters_.load() == 0 || !state.open);
    prober_urgent_.store(urgent);
    drain_ticks = urgent && !state.open && state.running ? drain_ticks + 1 : 0;
    absl::Duration tick = urgent ? kUrgentTick : kLazyTick;
    if (drain_ticks > 0 && drain_ticks <= kDrainTicks) tick = kDrainTick;
    prober_wakeup_.WaitUntil(state.pending ? MonotonicNow() + tick : absl::InfiniteFuture());
  }
}

}  // namespace weir::cuda
