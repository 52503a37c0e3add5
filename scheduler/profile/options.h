#ifndef WEIR_SCHEDULER_PROFILE_OPTIONS_H_
#define WEIR_SCHEDULER_PROFILE_OPTIONS_H_

#include <optional>
#include <string>
#include <vector>

#include "interposer/profile/ring.h"

namespace weir::profile {

inline constexpr int kFailed = 1;
inline constexpr int kMisused = 2;

struct Options {
  Settings settings;
  std::optional<std::string> csv;
  // Without one, calls go to stderr.
  std::optional<std::string> calls_file;
  std::vector<std::string> command;
};

// Exits after --help, or with a message.
Options ParseOptions(std::vector<std::string> words);

}  // namespace weir::profile

#endif  // WEIR_SCHEDULER_PROFILE_OPTIONS_H_
