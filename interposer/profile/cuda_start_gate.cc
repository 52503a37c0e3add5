#include "interposer/profile/cuda_start_gate.h"

#include <algorithm>
#include <set>

#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/mutex.h"
#include "interposer/hook/guest.h"

namespace weir::profile {
namespace {

constexpr absl::Duration kLongestGate = absl::Milliseconds(100);
constexpr absl::Duration kTick = absl::Milliseconds(5);

class Watchdog {
 public:
  // False if its thread cannot be started.
  bool Watch(StartGate* gate) ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    running_ = running_ || StartThread("weir-prof-gates", [this] { Run(); });
    gates_.insert(gate);
    return running_;
  }

  void Unwatch(StartGate* gate) ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    gates_.erase(gate);
  }

 private:
  void Run() {
    // Halved each time that it runs out, for the sake of a program whose launches always wait.
    absl::Duration patience = kLongestGate;
    while (true) {
      absl::SleepFor(kTick);
      const MutexLock lock(mutex_);
      for (StartGate* gate : gates_) {
        if (!gate->closed() || MonotonicNow() - gate->made_at() < patience) continue;
        gate->Open();
        patience = std::max(patience / 2, kTick);
      }
    }
  }

  Mutex mutex_;
  bool running_ ABSL_GUARDED_BY(mutex_) = false;
  std::set<StartGate*> gates_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

StartGate::StartGate(CudaSupplies& supplies, cuda::PinnedWord word)
    : supplies_(supplies),
      word_(word),
      value_(word.on_host->load() + 1),
      made_at_(MonotonicNow()) {}

StartGate::~StartGate() {
  PerProcess<Watchdog>().Unwatch(this);
  Open();
  supplies_.Return(word_);
}

bool StartGate::Place(CUstream stream) {
  return PerProcess<Watchdog>().Watch(this) &&
         WEIR_CU(cuStreamWaitValue32_v2)(stream, word_.on_device, value_,
                                         CU_STREAM_WAIT_VALUE_GEQ) == CUDA_SUCCESS;
}

}  // namespace weir::profile
