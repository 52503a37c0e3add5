// Turns the daemon's trace into the Trace Event Format's JSON, which the Perfetto UI opens. Each
// device is a process there, and each tenant two threads: its activity, and its grants.

#ifndef WEIR_CLI_TRACE_TIMELINE_H_
#define WEIR_CLI_TRACE_TIMELINE_H_

#include <string>

#include "absl/status/status.h"

namespace weir::cli {

// `weir trace`. With no `seconds` it records until SIGINT or SIGTERM.
absl::Status Trace(const std::string& path, const std::string& seconds, bool exact);

}  // namespace weir::cli

#endif  // WEIR_CLI_TRACE_TIMELINE_H_
