// The sd_notify protocol. Debian has no static libsystemd, and the protocol is one datagram.

#ifndef WEIR_SCHEDULER_SERVER_SYSTEMD_H_
#define WEIR_SCHEDULER_SERVER_SYSTEMD_H_

#include <string>

#include "absl/time/time.h"

namespace weir {

// Does nothing outside a unit of Type=notify, and never waits.
void TellSystemd(const std::string& lines);

// How often systemd must hear WATCHDOG=1, with room to spare. Infinite if it does not watch.
absl::Duration WatchdogInterval();

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_SYSTEMD_H_
