#include "base/subprocess.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/time/clock.h"
#include "base/system.h"

namespace weir {
namespace {

// A process that is stuck in a driver does not die.
constexpr absl::Duration kTimeToDie = absl::Seconds(5);

// As exec takes them. They refer to `words`.
std::vector<char*> Pointers(const Words& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  return pointers;
}

Words ChangedEnvironment(const Environment& changes) {
  Words entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!changes.contains({*entry, std::strcspn(*entry, "=")})) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : changes) {
    if (!value.empty()) entries.emplace_back(name).append("=").append(value);
  }
  return entries;
}

// Returns the child's pid, or -1. The child ends when `body` returns.
pid_t Fork(const std::function<void()>& body) {
  // Where SIGCHLD is inherited as ignored, the kernel discards exit statuses.
  const auto inherited = std::signal(SIGCHLD, SIG_DFL);
  const pid_t pid = fork();
  if (pid != 0) return pid;
  std::signal(SIGCHLD, inherited);
  body();
  _exit(0);
}

void ConnectStreams(const Subprocess::Options& options) {
  // Through copies, since any of the three numbers may be one of these descriptors.
  std::array streams = {options.input, options.output, options.errors};
  for (int& stream : streams) {
    if (stream >= 0) stream = fcntl(stream, F_DUPFD_CLOEXEC, 3);
  }
  for (int number = 0; number < 3; ++number) {
    if (streams[number] >= 0) dup2(streams[number], number);
  }
}

}  // namespace

absl::StatusOr<Subprocess> Subprocess::Start(const Words& command, const Options& options) {
  // Made beforehand: another thread may hold the allocator's or the environment's lock at the fork.
  const Words variables = ChangedEnvironment(options.environment);
  const std::vector<char*> words = Pointers(command);
  const std::vector<char*> environment = Pointers(variables);

  // It closes at the exec, or else brings the cause of the failure.
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return SystemError("cannot run " + command[0]);
  const Fd failure(ends[0]);
  Fd failure_input(fcntl(Fd(ends[1]).get(), F_DUPFD_CLOEXEC, 3));

  const pid_t pid = Fork([&, parent = getpid()] {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (options.own_session) setsid();
    ConnectStreams(options);
    if (options.blocked_signals) sigprocmask(SIG_SETMASK, &*options.blocked_signals, nullptr);
    if (getppid() == parent) execvpe(words[0], words.data(), environment.data());
    _exit(write(failure_input.get(), &errno, sizeof errno) > 0 ? 127 : 126);
  });
  if (pid < 0) return SystemError("cannot run " + command[0]);
  Subprocess child(pid, options.own_session ? -pid : pid);
  failure_input = Fd();
  int cause = 0;
  if (read(failure.get(), &cause, sizeof cause) <= 0) return child;
  errno = cause;
  return SystemError("cannot run " + command[0]);
}

absl::StatusOr<Subprocess> Subprocess::StartSurvivor(const std::function<void()>& body) {
  const pid_t pid = Fork([&] {
    setsid();
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, nullptr);
    body();
  });
  if (pid < 0) return SystemError("cannot start a process");
  return Subprocess(pid, 0);
}

Subprocess::Subprocess(Subprocess&& other) noexcept
    : pid_(std::exchange(other.pid_, 0)), kill_target_(other.kill_target_) {}

Subprocess::~Subprocess() {
  if (pid_ == 0) return;
  if (kill_target_ != 0) kill(kill_target_, SIGKILL);
  if (AwaitEnd(kTimeToDie)) waitpid(pid_, nullptr, 0);
}

std::optional<Subprocess::Ending> Subprocess::AwaitEnd(absl::Duration limit) const {
  for (const absl::Time deadline = MonotonicNow() + limit;; absl::SleepFor(absl::Milliseconds(1))) {
    siginfo_t info{};
    if (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0) {
      return info.si_code == CLD_EXITED ? Ending{.status = info.si_status}
                                        : Ending{.signal = info.si_status};
    }
    if (MonotonicNow() >= deadline) return std::nullopt;
  }
}

void Exec(const Words& command) {
  const std::vector<char*> words = Pointers(command);
  execvp(words[0], words.data());
  FailToRun(SystemError("cannot run " + command[0]));
}

void FailToRun(const absl::Status& cause) {
  Say(cause.message());
  std::_Exit(absl::IsNotFound(cause) ? 127 : 126);
}

}  // namespace weir
