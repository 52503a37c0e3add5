// The shape of the two workloads.

#ifndef WEIR_CLI_SANDBOX_WORKLOAD_SHAPE_H_
#define WEIR_CLI_SANDBOX_WORKLOAD_SHAPE_H_

namespace weir::workload {

inline constexpr int kKernelUs = 1000;

// The foreground rests for a uniformly random gap before each request.
inline constexpr int kRequestKernels = 10;
inline constexpr int kShortestGapUs = 5000;
inline constexpr int kLongestGapUs = 25000;

// The background keeps this many kernels queued.
inline constexpr int kBacklogKernels = 200;

}  // namespace weir::workload

#endif  // WEIR_CLI_SANDBOX_WORKLOAD_SHAPE_H_
