#ifndef WEIR_SCHEDULER_SERVER_LOG_H_
#define WEIR_SCHEDULER_SERVER_LOG_H_

#include <string>

namespace weir {

// As Say, but it never waits: stderr may be a full pipe or a slow disk, and the caller may hold the
// scheduling lock. Lines are dropped while a thousand are waiting. Any thread may call it.
void Log(std::string message);

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_LOG_H_
