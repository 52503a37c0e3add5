#ifndef WEIR_CLI_PROFILE_OUTPUT_H_
#define WEIR_CLI_PROFILE_OUTPUT_H_

#include <sys/stat.h>

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/system.h"

namespace weir::profile {

// A file that is written in whole lines, so that they do not mix with the program's. After a failed
// write it takes the rest in silence, and the program runs on.
class Output {
 public:
  // Takes everything, and writes nothing.
  Output() = default;
  // What the file holds stays until Truncate.
  static absl::StatusOr<Output> Open(const std::string& path);
  static Output StandardError();

  bool IsSameFile(const Output& other) const;
  void Truncate();

  void Write(absl::string_view lines);
  void Flush();

  bool wanted() const { return static_cast<bool>(file_); }
  const absl::Status& status() const { return status_; }

 private:
  Output(Fd file, std::string name);

  Fd file_;
  std::string name_;
  struct stat identity_{};
  // Whether it is a regular file, and not the one behind stdout or stderr.
  bool own_ = false;
  std::string buffer_;
  absl::Status status_;
};

}  // namespace weir::profile

#endif  // WEIR_CLI_PROFILE_OUTPUT_H_
