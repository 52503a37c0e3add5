// The processes that NVIDIA's driver knows. NVML is loaded at run time, and only by the command
// line, so the daemon needs no right to the devices and keeps none open.

#ifndef WEIR_SCHEDULER_OBSERVE_NVML_H_
#define WEIR_SCHEDULER_OBSERVE_NVML_H_

#include "proto/control.pb.h"
#include "proto/observe/observe.pb.h"

namespace weir::observe {

// Those that are not tenants of `node`. None, and no note, on a machine without the driver.
proto::Outsiders FindOutsiders(const proto::NodeStatus& node);

}  // namespace weir::observe

#endif  // WEIR_SCHEDULER_OBSERVE_NVML_H_
