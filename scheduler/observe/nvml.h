// The processes that NVIDIA's driver knows. The command line asks, with its own user's rights.

#ifndef WEIR_SCHEDULER_OBSERVE_NVML_H_
#define WEIR_SCHEDULER_OBSERVE_NVML_H_

#include "proto/control.pb.h"
#include "proto/observe/observe.pb.h"

namespace weir::observe {

// Those that are not tenants of `node`. None, and no note, on a machine without the driver.
proto::Outsiders FindOutsiders(const proto::NodeStatus& node);

}  // namespace weir::observe

#endif  // WEIR_SCHEDULER_OBSERVE_NVML_H_
