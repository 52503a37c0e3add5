// `weir demo`: a foreground and a background workload, alone, sharing a device, and sharing it
// under weir. One thread starts the processes, and tells each in turn what to do.

#ifndef WEIR_SCHEDULER_DEMO_EXPERIMENT_H_
#define WEIR_SCHEDULER_DEMO_EXPERIMENT_H_

#include "scheduler/demo/flags.h"
#include "scheduler/demo/results.h"

namespace weir::demo {

// Shows its progress on stderr.
absl::StatusOr<Results> RunExperiment(const Flags& flags);

}  // namespace weir::demo

#endif  // WEIR_SCHEDULER_DEMO_EXPERIMENT_H_
