// Serves a host's methods over gRPC. No other part of the daemon sees gRPC.

#ifndef WEIR_SCHEDULER_SERVER_RPC_H_
#define WEIR_SCHEDULER_SERVER_RPC_H_

#include "scheduler/base/system.h"

namespace weir {

class Host;

// Starts the thread of the completion queue, which calls `host` under the loop's lock. It serves
// until the process ends.
void ServeRpcs(Host& host, Fd socket);

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_RPC_H_
