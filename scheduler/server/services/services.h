#ifndef WEIR_SCHEDULER_SERVER_SERVICES_SERVICES_H_
#define WEIR_SCHEDULER_SERVER_SERVICES_SERVICES_H_

#include "scheduler/server/host.h"

namespace weir {

void ServePolicies(Host& host);
void ServeRecordings(Host& host);

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_SERVICES_SERVICES_H_
