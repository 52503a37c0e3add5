// The one way to start another program.

#ifndef WEIR_BASE_SUBPROCESS_H_
#define WEIR_BASE_SUBPROCESS_H_

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace weir {

using Words = std::vector<std::string>;

// Changes to this process's environment. An empty value removes the variable.
using Environment = std::map<std::string, std::string>;

// A child process. It is killed with this object, and also when the thread that started it ends in
// any way. It is reaped only with this object, so until then its pid cannot pass to another.
class Subprocess {
 public:
  struct Options {
    Environment environment = {};
    // Its standard streams. Each that is negative is inherited.
    int input = -1;
    int output = -1;
    int errors = -1;
    // A terminal's signals do not reach it, and all that it starts is killed with it.
    bool own_session = false;
    // Nothing: the starting thread's.
    std::optional<sigset_t> blocked_signals = {};
  };

  // How it ended: one of the two is zero.
  struct Ending {
    bool succeeded() const { return status == 0 && signal == 0; }

    int status = 0;
    int signal = 0;
  };

  // The program is looked up in PATH. NotFound means that there is none.
  static absl::StatusOr<Subprocess> Start(const Words& command, const Options& options);

  // Runs `body` in a copy of this process, which must have only one thread. The copy has a session
  // of its own, takes no signals, and is never killed: it is for cleaning up after this process.
  static absl::StatusOr<Subprocess> StartSurvivor(const std::function<void()>& body);

  Subprocess(Subprocess&& other) noexcept;
  ~Subprocess();

  pid_t pid() const { return pid_; }

  // Nothing if it is still running after that time.
  std::optional<Ending> AwaitEnd(absl::Duration limit) const;

 private:
  Subprocess(pid_t pid, pid_t kill_target) : pid_(pid), kill_target_(kill_target) {}

  pid_t pid_;
  // As for kill(2), or zero.
  pid_t kill_target_;
};

// Replaces this process with the program.
[[noreturn]] void Exec(const Words& command);

// Says why a program could not be started, and exits as a shell would: with 127 or 126.
[[noreturn]] void FailToRun(const absl::Status& cause);

}  // namespace weir

#endif  // WEIR_BASE_SUBPROCESS_H_
