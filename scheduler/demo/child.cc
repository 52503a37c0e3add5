#include "scheduler/demo/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"

namespace weir::demo {
namespace {

[[noreturn]] void Become(const Words& command, const Environment& changes, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  for (const auto& [variable, value] : changes) {
    value.empty() ? unsetenv(variable.c_str()) : setenv(variable.c_str(), value.c_str(), 1);
  }
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  execv(words[0], words.data());
  std::perror(words[0]);
  _exit(127);
}

}  // namespace

Child::Child(std::string name, const Words& command, const Environment& changes)
    : name_(std::move(name)), errors_(memfd_create("stderr", MFD_CLOEXEC)) {
  // Where this is inherited as ignored, the kernel discards exit statuses.
  std::signal(SIGCHLD, SIG_DFL);
  int ends[2] = {-1, -1};
  const pid_t parent = getpid();
  if (errors_ && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) pid_ = fork();
  if (pid_ < 0) {
    start_ = SystemError("cannot start " + name_);
    closed_ = reaped_ = true;
  }
  socket_ = Fd(ends[0]);
  const Fd theirs(ends[1]);
  if (pid_ != 0) return;
  // Through copies, since any of the three numbers may be one of these descriptors.
  const int talk = fcntl(theirs.get(), F_DUPFD_CLOEXEC, 3);
  const int errors = fcntl(errors_.get(), F_DUPFD_CLOEXEC, 3);
  dup2(talk, STDIN_FILENO);
  dup2(talk, STDOUT_FILENO);
  dup2(errors, STDERR_FILENO);
  Become(command, changes, parent);
}

Child::~Child() {
  if (reaped_) return;
  kill(pid_, SIGKILL);
  // A process that is stuck in a driver does not die.
  Reap(absl::Seconds(5));
}

void Child::Send(const std::string& line) {
  const std::string whole = line + "\n";
  send(socket_.get(), whole.data(), whole.size(), MSG_NOSIGNAL);
}

bool Child::Receive(absl::Time deadline) {
  pollfd output{.fd = socket_.get(), .events = POLLIN, .revents = 0};
  const timespec wait = absl::ToTimespec(std::max(deadline - MonotonicNow(), absl::ZeroDuration()));
  if (closed_ || ppoll(&output, 1, &wait, nullptr) <= 0) return false;
  char block[4096];
  const ssize_t size = read(socket_.get(), block, sizeof block);
  closed_ = size <= 0;
  if (!closed_) received_.append(block, size);
  return !closed_;
}

bool Child::Speaks(absl::Duration within) {
  const absl::Time deadline = MonotonicNow() + within;
  while (received_.find('\n') == std::string::npos) {
    if (!Receive(deadline)) return closed_;
  }
  return true;
}

absl::StatusOr<Words> Child::Read(absl::Duration limit) {
  if (!Speaks(limit)) return Silence(limit);
  const size_t end = received_.find('\n');
  if (end == std::string::npos) return Reap(kPatience) ? Alive() : Silence(limit);
  Words fields = absl::StrSplit(received_.substr(0, end), '\t');
  received_.erase(0, end + 1);
  if (fields[0] == "error") return absl::InternalError(name_ + ": " + fields.back());
  return fields;
}

absl::StatusOr<Words> Child::Expect(const std::string& word, size_t fields, absl::Duration limit) {
  absl::StatusOr<Words> line = Read(limit);
  WEIR_RETURN_IF_ERROR(line.status());
  if (line->front() != word || line->size() != fields + 1) {
    return absl::InternalError(
        absl::StrCat(name_, " said '", line->front(), "', not '", word, "'"));
  }
  line->erase(line->begin());
  return line;
}

absl::Status Child::Ask(const std::string& line, const std::string& word) {
  Send(line);
  return Expect(word).status();
}

absl::StatusOr<std::string> Child::Finish() {
  WEIR_RETURN_IF_ERROR(start_);
  const absl::Time deadline = MonotonicNow() + kPatience;
  while (Receive(deadline)) continue;
  if (!Reap(deadline - MonotonicNow())) return Silence(kPatience);
  if (wait_status_ == 0) return received_;
  const std::string words = LastWords();
  return words.empty() ? Alive() : absl::InternalError(words);
}

absl::Status Child::Alive() {
  WEIR_RETURN_IF_ERROR(start_);
  if (!Reap(absl::ZeroDuration())) return absl::OkStatus();
  const std::string how = WIFSIGNALED(wait_status_)
                              ? absl::StrCat(" died (", strsignal(WTERMSIG(wait_status_)), ")")
                              : absl::StrCat(" ended with status ", WEXITSTATUS(wait_status_));
  const std::string words = LastWords();
  return absl::InternalError(absl::StrCat(name_, how, words.empty() ? "" : ": ", words));
}

bool Child::Reap(absl::Duration within) {
  const absl::Time deadline = MonotonicNow() + within;
  while (!reaped_) {
    reaped_ = waitpid(pid_, &wait_status_, WNOHANG) != 0;
    if (reaped_ || MonotonicNow() >= deadline) break;
    absl::SleepFor(absl::Milliseconds(1));
  }
  return reaped_;
}

std::string Child::LastWords() const {
  char tail[1024];
  const off_t size = lseek(errors_.get(), 0, SEEK_END);
  const off_t from = std::max<off_t>(size - std::ssize(tail), 0);
  const ssize_t got = pread(errors_.get(), tail, sizeof tail, from);
  const absl::string_view text =
      absl::StripTrailingAsciiWhitespace(absl::string_view(tail, std::max<ssize_t>(got, 0)));
  return std::string(absl::StripPrefix(text.substr(text.rfind('\n') + 1), "weir: "));
}

absl::Status Child::Silence(absl::Duration limit) const {
  return absl::DeadlineExceededError(
      absl::StrCat(name_, " did not answer in ", absl::FormatDuration(limit)));
}

}  // namespace weir::demo
