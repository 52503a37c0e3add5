// The processes that NVIDIA's driver knows. The command line asks, with its own user's rights.

#ifndef WEIR_CLI_TOP_UNMANAGED_H_
#define WEIR_CLI_TOP_UNMANAGED_H_

#include "proto/control.pb.h"
#include "proto/observe/observe.pb.h"

namespace weir::cli {

// Those that are not tenants of `node`. None, and no note, on a machine without the driver.
proto::Outsiders FindUnmanaged(const proto::NodeStatus& node);

}  // namespace weir::cli

#endif  // WEIR_CLI_TOP_UNMANAGED_H_
