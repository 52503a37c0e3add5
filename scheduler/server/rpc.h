// Serves a node's methods over gRPC. No other part of the daemon sees gRPC.

#ifndef WEIR_SCHEDULER_SERVER_RPC_H_
#define WEIR_SCHEDULER_SERVER_RPC_H_

#include <functional>

#include "base/system.h"

namespace weir {

class Node;

// Has the thread of the completion queue call a function, under the loop's lock.
using PostToRpcThread = std::function<void(std::function<void()>)>;

// Starts the thread of the completion queue, which calls `node` under the loop's lock. It serves
// until the process ends.
PostToRpcThread ServeRpcs(Node& node, Fd socket);

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_RPC_H_
