// The daemon's side of `weir trace`. It costs nothing while no trace is being taken. Runs under
// the loop's lock.

#ifndef WEIR_SCHEDULER_OBSERVE_RECORDER_H_
#define WEIR_SCHEDULER_OBSERVE_RECORDER_H_

#include "scheduler/observe/monitor.h"

namespace weir::observe {

void ServeTraces(Host& host, Monitor& monitor);

}  // namespace weir::observe

#endif  // WEIR_SCHEDULER_OBSERVE_RECORDER_H_
