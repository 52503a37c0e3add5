// The command line that `weir demo` and `weir doctor` share. CLI11 is slow to build, so only
// flags.cc includes it.

#ifndef WEIR_SCHEDULER_DEMO_FLAGS_H_
#define WEIR_SCHEDULER_DEMO_FLAGS_H_

#include <cstddef>
#include <optional>
#include <string>

#include "absl/status/status.h"

namespace weir::demo {

struct Help {
  const char* command;
  const char* summary;
  const char* api;
  const char* device;
  // Null: there is no such flag.
  const char* seconds;
  const char* footer;
};

struct Flags {
  std::string api = "auto";
  std::optional<size_t> device;
  double seconds = 15;
  bool json = false;
};

// Exits after printing the help, or what is wrong.
Flags ParseFlags(int argc, char** argv, const Help& help);

// Says why, and returns the exit status.
int Fail(const absl::Status& status);

// Writes to stdout at once, and exits if it cannot.
void Print(const std::string& text);

}  // namespace weir::demo

#endif  // WEIR_SCHEDULER_DEMO_FLAGS_H_
