// Serves a router's methods over gRPC. No other part of the daemon sees gRPC.

#ifndef WEIR_SCHEDULER_SERVER_RPC_H_
#define WEIR_SCHEDULER_SERVER_RPC_H_

#include <functional>

#include "base/system.h"
#include "scheduler/server/node/node.h"
#include "scheduler/server/router.h"

namespace weir {

// Has the thread of the completion queue call a function, under the scheduling lock.
using PostToRpcThread = std::function<void(std::function<void()>)>;

// Starts the thread of the completion queue, which calls the router's methods under the scheduling
// lock. It serves until the process ends.
PostToRpcThread ServeRpcs(const Router& router, Node& node, Fd socket);

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_RPC_H_
