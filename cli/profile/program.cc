#include "cli/profile/program.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "base/system.h"

namespace weir::profile {
namespace {

constinit std::atomic<pid_t> recipient{0};

// What a terminal sends goes to the whole group, so the program has it already. Only a hangup goes
// to the session's leader alone.
void Forward(int signal, siginfo_t* info, void*) {
  const int cause = errno;
  const pid_t pid = recipient.load();
  const bool from_terminal = info->si_code == SI_KERNEL && signal != SIGALRM &&
                             (signal != SIGHUP || getsid(0) != getpid());
  const bool from_program = info->si_code != SI_KERNEL && info->si_pid == pid;
  if (!from_terminal && !from_program) kill(pid, signal);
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

absl::StatusOr<Subprocess> StartProgram(const Words& command, const Environment& changes) {
  // Signals wait until there is somewhere to send them.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  absl::StatusOr<Subprocess> program =
      Subprocess::Start(command, {.environment = changes, .blocked_signals = before});
  if (!program.ok()) return program;
  recipient.store(program->pid());
  TakeSignals();
  // What the program has blocked must reach it all the same.
  sigprocmask(SIG_UNBLOCK, &all, nullptr);
  // A pipe's other end must see it close when the program closes it.
  const Fd null(open("/dev/null", O_RDWR));
  dup2(null.get(), STDIN_FILENO);
  dup2(null.get(), STDOUT_FILENO);
  return program;
}

void EndAlike(const Subprocess::Ending& ending) {
  if (ending.signal == 0) std::exit(ending.status);
  // A core of this process would overwrite the program's.
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(ending.signal, SIG_DFL);
  raise(ending.signal);
  std::exit(128 + ending.signal);
}

}  // namespace weir::profile
