// Times one CUDA launch, on the thread that makes it. The stream gets
//
//   a gate, a start event, the launch, an end event
//
// and the gate opens once all four are queued. Without it an idle device would stamp the start at
// once, and the time that the host spends in the launch call would count as the kernel's. CUPTI is
// not used, because it takes only one subscriber, and that place belongs to the vendor's profilers.

#ifndef WEIR_INTERPOSER_PROFILE_CUDA_STOPWATCH_H_
#define WEIR_INTERPOSER_PROFILE_CUDA_STOPWATCH_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "interposer/profile/cuda_context.h"

namespace weir::profile::cuda {

struct Request {
  // Never the null stream, whose meaning depends on the function called.
  CUstream stream = nullptr;
  // Or a CUkernel, which launches take in its place.
  CUfunction function = nullptr;
  CUgraphExec graph = nullptr;
  Sizes grid{};
  Sizes group{};
  uint64_t dynamic_shared_bytes = 0;
};

class EventPair;
class StartGate;

class Stopwatch {
 public:
  // Just before the launch call. It does nothing to a stream that is being captured.
  explicit Stopwatch(const Request& request);
  ~Stopwatch();

  // Just after it.
  void Stop(bool launched);

 private:
  void Start();

  const CUstream stream_;
  std::shared_ptr<Context> context_;
  Launch launch_;
  std::optional<std::string> name_;
  std::unique_lock<std::recursive_timed_mutex> turn_;
  std::unique_ptr<StartGate> gate_;
  std::unique_ptr<EventPair> events_;
};

}  // namespace weir::profile::cuda

#endif  // WEIR_INTERPOSER_PROFILE_CUDA_STOPWATCH_H_
