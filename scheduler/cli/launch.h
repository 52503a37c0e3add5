// Finding the installed tree, and replacing this process with another program.

#ifndef WEIR_SCHEDULER_CLI_LAUNCH_H_
#define WEIR_SCHEDULER_CLI_LAUNCH_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace weir {

// The file of this name in lib/weir, beside the bin folder that holds this program.
std::filesystem::path InstalledFile(const std::string& name);

// Adds the interposer to LD_PRELOAD, after what is there.
absl::Status PreloadInterposer();

// If the program cannot be started, says why and exits as a shell would: 127 or 126.
[[noreturn]] void Exec(const std::vector<std::string>& command);

}  // namespace weir

#endif  // WEIR_SCHEDULER_CLI_LAUNCH_H_
