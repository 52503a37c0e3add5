// The profiled program. It gets this process's streams, signal state and environment; signals sent
// to this process go on to it; and this process ends as it did.

#ifndef WEIR_SCHEDULER_PROFILE_CHILD_H_
#define WEIR_SCHEDULER_PROFILE_CHILD_H_

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace weir::profile {

// There can be one. From then on, a failed write no longer ends this process.
class Child {
 public:
  // Nothing, with errno, if the program cannot be run.
  static std::optional<Child> Start(const std::vector<std::string>& command);

  // Never waits.
  bool HasEnded();

  bool succeeded() const { return status_ == 0; }
  [[noreturn]] void EndAlike() const;

 private:
  explicit Child(pid_t pid) : pid_(pid) {}

  pid_t pid_;
  int status_ = 0;
};

}  // namespace weir::profile

#endif  // WEIR_SCHEDULER_PROFILE_CHILD_H_
