#ifndef WEIR_CLI_SANDBOX_WORKLOAD_STEP_H_
#define WEIR_CLI_SANDBOX_WORKLOAD_STEP_H_

#include <cstdint>

namespace weir::workload {

// The map x -> x * factor + offset, modulo 2^32. Such maps compose, so the host follows billions of
// the device's rounds in a few operations. They do not commute, so a kernel that is lost, repeated
// or reordered changes the result.
struct Step {
  uint32_t factor = 1;
  uint32_t offset = 0;

  // One round of the kernel.
  static constexpr Step Of(uint32_t increment) { return {1664525, increment}; }

  constexpr uint32_t operator()(uint32_t x) const { return x * factor + offset; }

  constexpr Step Then(Step next) const { return {factor * next.factor, next(offset)}; }

  constexpr Step Times(uint32_t count) const {
    Step all;
    for (Step power = *this; count != 0; count /= 2, power = power.Then(power)) {
      if (count % 2 != 0) all = all.Then(power);
    }
    return all;
  }
};

}  // namespace weir::workload

#endif  // WEIR_CLI_SANDBOX_WORKLOAD_STEP_H_
