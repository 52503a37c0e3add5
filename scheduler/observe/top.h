// `weir top`. The main thread owns the screen, and a second one asks the daemon, so that keys work
// while the daemon or the driver hangs.

#ifndef WEIR_SCHEDULER_OBSERVE_TOP_H_
#define WEIR_SCHEDULER_OBSERVE_TOP_H_

#include "absl/status/status.h"

namespace weir::observe {

// Where there is no terminal it prints once, as `weir status` does.
absl::Status Top(bool exact);

}  // namespace weir::observe

#endif  // WEIR_SCHEDULER_OBSERVE_TOP_H_
