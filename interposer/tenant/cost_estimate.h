#ifndef WEIR_INTERPOSER_TENANT_COST_ESTIMATE_H_
#define WEIR_INTERPOSER_TENANT_COST_ESTIMATE_H_

#include <algorithm>
#include <cstdint>

#include "absl/time/time.h"

namespace weir {

// A queue's recent device time per command, which turns a batch's length into a count.
class CostEstimate {
 public:
  // The most commands in a long batch. CUDA has more: a gate there costs the program several
  // launches' time, and a freeze can stop a batch that proves long.
  static constexpr int kMost = 128;
  static constexpr int kMostOnCuda = 512;

  // The queue had work and was allowed to run for `elapsed`, and completed `commands` in that time.
  void Observe(uint64_t commands, absl::Duration elapsed) {
    commands_ += static_cast<double>(commands);
    seconds_ += absl::ToDoubleSeconds(elapsed);
    if (seconds_ > kMemorySeconds && commands_ >= 2) {
      commands_ /= 2;
      seconds_ /= 2;
    }
  }

  // A mean says nothing of the next few commands: a run of tiny kernels can precede a run of long
  // ones. So a short batch has few commands, however cheap they have been.
  int CommandsIn(absl::Duration batch, int most = kMost) const {
    const bool is_short = batch < absl::Milliseconds(1);
    if (commands_ == 0 || seconds_ == 0) return is_short ? 4 : 16;
    const double fit = absl::ToDoubleSeconds(batch) * commands_ / seconds_;
    return static_cast<int>(std::clamp(fit + 0.5, 1.0, is_short ? 16.0 : most));
  }

 private:
  static constexpr double kMemorySeconds = 0.25;

  double commands_ = 0;
  double seconds_ = 0;
};

}  // namespace weir

#endif  // WEIR_INTERPOSER_TENANT_COST_ESTIMATE_H_
