// How `weir demo` and `weir doctor` are told which device to use.

#ifndef WEIR_CLI_SANDBOX_DEVICE_FLAGS_H_
#define WEIR_CLI_SANDBOX_DEVICE_FLAGS_H_

#include <cstddef>
#include <optional>
#include <string>

#include "base/command_line.h"

namespace weir::cli {

struct DeviceFlags {
  // Each refers to this object.
  Flag ApiFlag(const char* help);
  Flag DeviceFlag(const char* help);

  // "auto", "cuda" or "opencl".
  std::string api = "auto";
  std::optional<size_t> device;
};

}  // namespace weir::cli

#endif  // WEIR_CLI_SANDBOX_DEVICE_FLAGS_H_
