#ifndef WEIR_INTERPOSER_PROFILE_CUDA_START_GATE_H_
#define WEIR_INTERPOSER_PROFILE_CUDA_START_GATE_H_

#include <cstdint>

#include "absl/time/time.h"
#include "interposer/profile/cuda_supplies.h"

namespace weir::profile {

// A wait in a stream that keeps a launch's start event back until the launch itself is queued. It
// opens when it is destroyed.
//
// A launch call may wait for its own stream: to make room in it, to grow the device's local memory,
// or under a debugger. So a thread that never calls the driver opens any gate that stays closed.
class StartGate {
 public:
  // The word goes back to `supplies`.
  StartGate(CudaSupplies& supplies, cuda::PinnedWord word);
  StartGate(const StartGate&) = delete;
  StartGate& operator=(const StartGate&) = delete;
  ~StartGate();

  // False if the stream has no gate.
  bool Place(CUstream stream);

  void Open() { word_.on_host->store(value_); }
  bool closed() const { return word_.on_host->load() != value_; }
  absl::Time made_at() const { return made_at_; }

 private:
  CudaSupplies& supplies_;
  const cuda::PinnedWord word_;
  const uint32_t value_;
  const absl::Time made_at_;
};

}  // namespace weir::profile

#endif  // WEIR_INTERPOSER_PROFILE_CUDA_START_GATE_H_
