// `weir demo`: a foreground and a background workload, alone, sharing a device, and sharing it
// under weir. One thread starts the processes, and tells each in turn what to do.

#ifndef WEIR_CLI_DEMO_EXPERIMENT_H_
#define WEIR_CLI_DEMO_EXPERIMENT_H_

#include "cli/demo/results.h"
#include "cli/sandbox/device_flags.h"

namespace weir::cli::demo {

// Shows its progress on stderr.
absl::StatusOr<Results> RunExperiment(const DeviceFlags& flags, double seconds);

}  // namespace weir::cli::demo

#endif  // WEIR_CLI_DEMO_EXPERIMENT_H_
