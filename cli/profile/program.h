// The profiled program. It gets this process's streams, signal state and environment; signals sent
// to this process go on to it; and this process ends as it did.

#ifndef WEIR_CLI_PROFILE_PROGRAM_H_
#define WEIR_CLI_PROFILE_PROGRAM_H_

#include "base/subprocess.h"

namespace weir::profile {

// There can be one, and it must last until this process ends. From then on, a failed write no
// longer ends this process.
absl::StatusOr<Subprocess> StartProgram(const Words& command, const Environment& changes);

[[noreturn]] void EndAlike(const Subprocess::Ending& ending);

}  // namespace weir::profile

#endif  // WEIR_CLI_PROFILE_PROGRAM_H_
