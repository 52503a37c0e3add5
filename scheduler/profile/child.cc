#include "scheduler/profile/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "scheduler/base/system.h"

namespace weir::profile {
namespace {

// Zero once the program has been reaped, since its pid may then be another's.
constinit std::atomic<pid_t> recipient{0};

// What a terminal sends goes to the whole group, so the program has it already. Only a hangup goes
// to the session's leader alone.
void Forward(int signal, siginfo_t* info, void*) {
  const int cause = errno;
  const pid_t pid = recipient.load();
  const bool from_terminal = info->si_code == SI_KERNEL && signal != SIGALRM &&
                             (signal != SIGHUP || getsid(0) != getpid());
  const bool from_program = info->si_code != SI_KERNEL && info->si_pid == pid;
  if (pid != 0 && !from_terminal && !from_program) kill(pid, signal);
  errno = cause;
}

void TakeSignals() {
  struct sigaction action{};
  action.sa_sigaction = Forward;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int signal :
       {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGCONT}) {
    sigaction(signal, &action, nullptr);
  }
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) sigaction(signal, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace

std::optional<Child> Child::Start(const std::vector<std::string>& command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return std::nullopt;
  const Fd failure(ends[0]);

  sigset_t all;
  sigset_t mask;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &mask);
  // Ignored, it would discard the exit status.
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);
  const pid_t parent = getpid();
  const pid_t pid = fork();
  int cause = errno;
  if (pid == 0) {
    // SIGKILL cannot be forwarded.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    if (getppid() == parent) execvp(words[0], words.data());
    cause = errno;
    _exit(write(ends[1], &cause, sizeof cause) > 0 ? 127 : 126);
  }
  close(ends[1]);
  if (pid < 0 || read(failure.get(), &cause, sizeof cause) > 0) {
    errno = cause;
    return std::nullopt;
  }
  recipient.store(pid);
  TakeSignals();
  // What the program has blocked must reach it all the same.
  sigprocmask(SIG_UNBLOCK, &all, nullptr);
  // A pipe's other end must see it close when the program closes it.
  const Fd null(open("/dev/null", O_RDWR));
  dup2(null.get(), STDIN_FILENO);
  dup2(null.get(), STDOUT_FILENO);
  return Child(pid);
}

bool Child::HasEnded() {
  if (waitpid(pid_, &status_, WNOHANG) != pid_) return false;
  recipient.store(0);
  return true;
}

void Child::EndAlike() const {
  if (!WIFSIGNALED(status_)) std::exit(WEXITSTATUS(status_));
  // A core of this process would overwrite the program's.
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(WTERMSIG(status_), SIG_DFL);
  raise(WTERMSIG(status_));
  std::exit(128 + WTERMSIG(status_));
}

}  // namespace weir::profile
