// What each command does once main.cc has parsed its arguments. An error becomes one line on
// stderr.

#ifndef WEIR_SCHEDULER_CLI_COMMANDS_H_
#define WEIR_SCHEDULER_CLI_COMMANDS_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "scheduler/base/claim.h"

namespace weir {

struct RunOptions {
  Claim terms;
  std::string name;
  std::string job;
  std::string device;
  std::vector<std::string> command;
};

// Returns only on failure.
absl::Status Run(const RunOptions& options);

absl::Status Hold(pid_t pid, const std::string& timeout);
absl::Status Release(pid_t pid);
// With `reset`, earlier overrides are dropped first.
absl::Status Set(pid_t pid, Claim terms, bool reset);
// Prints the policy in force or, given a name, switches to it.
// With `reset` it goes back to the config's.
absl::Status ChoosePolicy(const std::string& name, bool reset);
absl::Status Reload();

}  // namespace weir

#endif  // WEIR_SCHEDULER_CLI_COMMANDS_H_
