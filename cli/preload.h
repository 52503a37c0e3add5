#ifndef WEIR_CLI_PRELOAD_H_
#define WEIR_CLI_PRELOAD_H_

#include "absl/status/status.h"

namespace weir::cli {

// Adds the interposer to this process's LD_PRELOAD, after what is there.
absl::Status PreloadInterposer();

}  // namespace weir::cli

#endif  // WEIR_CLI_PRELOAD_H_
