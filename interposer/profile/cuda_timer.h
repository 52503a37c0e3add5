// Times one CUDA launch, on the thread that makes it. The stream gets
//
//   a gate, a start event, the launch, an end event
//
// and the gate opens once all four are queued. Without it an idle device would stamp the start at
// once, and the time that the host spends in the launch call would count as the kernel's. CUPTI is
// not used, because it takes only one subscriber, and that place belongs to the vendor's profilers.

#ifndef WEIR_INTERPOSER_PROFILE_CUDA_TIMER_H_
#define WEIR_INTERPOSER_PROFILE_CUDA_TIMER_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "interposer/cuda/observer.h"
#include "interposer/profile/cuda_start_gate.h"
#include "interposer/profile/cuda_supplies.h"
#include "interposer/profile/pending_timings.h"

namespace weir::profile {

// What a launch call's arguments say.
struct CudaLaunch {
  // Or a CUkernel, which launches take in its place.
  CUfunction function = nullptr;
  CUgraphExec graph = nullptr;
  Sizes grid{};
  Sizes group{};
  uint64_t dynamic_shared_bytes = 0;
};

class EventPair;

class CudaTimer {
 public:
  // Just before the launch call. It does nothing to a stream that is being captured. `stream` is
  // never the null stream, whose meaning depends on the function called.
  CudaTimer(CUstream stream, const CudaLaunch& call);
  ~CudaTimer();

  // Just after it.
  void Stop(bool launched);

 private:
  void Start(cuda::ObservedContext& context);

  const CUstream stream_;
  QueueKey queue_;
  // Null if the launch gets no row.
  std::shared_ptr<CudaSupplies> supplies_;
  Launch launch_;
  // Nothing if the filters leave it out.
  std::optional<std::string> name_;
  std::unique_lock<std::recursive_timed_mutex> turn_;
  std::optional<StartGate> gate_;
  std::unique_ptr<EventPair> events_;
};

// Collects the times of a context's launches before it ends, and then leaves its events alone.
cuda::ContextObserver* CudaContextObserver();

}  // namespace weir::profile

#endif  // WEIR_INTERPOSER_PROFILE_CUDA_TIMER_H_
