// Serves the node over gRPC. No other part of the daemon sees gRPC, and nothing waits on a client.

#ifndef WEIR_SCHEDULER_SERVER_RPC_H_
#define WEIR_SCHEDULER_SERVER_RPC_H_

#include "scheduler/base/system.h"

namespace weir {

class Loop;
class Node;

// Starts the thread of the completion queue, which calls `node` under the loop's lock. It serves
// until the process ends.
void ServeRpcs(Loop& loop, Fd socket, Node& node);

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_RPC_H_
