// The daemon's side of `weir trace`. It costs nothing while no trace is being taken. Runs under
// the loop's lock.

#ifndef WEIR_SCHEDULER_SERVER_SERVICES_TRACE_SERVICE_H_
#define WEIR_SCHEDULER_SERVER_SERVICES_TRACE_SERVICE_H_

#include "scheduler/accounts/monitor.h"

namespace weir::accounts {

void ServeTraces(Host& host, Monitor& monitor);

}  // namespace weir::accounts

#endif  // WEIR_SCHEDULER_SERVER_SERVICES_TRACE_SERVICE_H_
