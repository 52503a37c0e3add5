// `weir top`. The main thread owns the screen, and a second one asks the daemon, so that keys work
// while the daemon or the driver hangs.

#ifndef WEIR_CLI_TOP_TOP_H_
#define WEIR_CLI_TOP_TOP_H_

#include "absl/status/status.h"

namespace weir::cli {

// Where there is no terminal it prints once, as `weir status` does.
absl::Status Top(bool exact);

}  // namespace weir::cli

#endif  // WEIR_CLI_TOP_TOP_H_
