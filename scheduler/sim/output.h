#ifndef WEIR_SCHEDULER_SIM_OUTPUT_H_
#define WEIR_SCHEDULER_SIM_OUTPUT_H_

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "scheduler/base/system.h"

namespace weir::sim {

// For before a long piece of work. It leaves the file as it is.
inline absl::Status CheckWritable(const std::string& path) {
  std::error_code ignored;
  const bool existed = std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
  if (!std::ofstream(path, std::ios::app)) return SystemError("cannot write " + path);
  if (!existed) unlink(path.c_str());
  return absl::OkStatus();
}

inline absl::Status WriteOutput(const std::string& path, const std::string& content) {
  std::ofstream file(path, std::ios::binary);
  file << content << std::flush;
  return file ? absl::OkStatus() : SystemError("cannot write " + path);
}

}  // namespace weir::sim

#endif  // WEIR_SCHEDULER_SIM_OUTPUT_H_
