#include "cli/profile/output.h"

#include <fcntl.h>
#include <poll.h>

#include <cerrno>
#include <utility>

namespace weir::profile {
namespace {

constexpr size_t kBufferBytes = 1 << 16;

bool Same(const struct stat& one, const struct stat& other) {
  return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

Fd Duplicate(int stream) { return Fd(fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)); }

}  // namespace

Output::Output(Fd file, std::string name) : file_(std::move(file)), name_(std::move(name)) {
  fstat(file_.get(), &identity_);
}

absl::StatusOr<Output> Output::Open(const std::string& path) {
  // Opened anew, /dev/stdout would have a position of its own, and overwrite the program's output.
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat named{};
    struct stat inherited{};
    if (stat(path.c_str(), &named) == 0 && fstat(stream, &inherited) == 0 &&
        Same(named, inherited)) {
      return Output(Duplicate(stream), path);
    }
  }
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (!file) return SystemError("cannot write " + path);
  Output output(Duplicate(file.get()), path);
  output.own_ = S_ISREG(output.identity_.st_mode);
  return output;
}

Output Output::StandardError() { return {Duplicate(STDERR_FILENO), "to stderr"}; }

bool Output::IsSameFile(const Output& other) const {
  return own_ && other.own_ && Same(identity_, other.identity_);
}

void Output::Truncate() {
  if (own_ && ftruncate(file_.get(), 0) != 0) status_ = SystemError("cannot write " + name_);
}

void Output::Write(absl::string_view lines) {
  buffer_.append(lines.data(), lines.size());
  if (buffer_.size() >= kBufferBytes) Flush();
}

void Output::Flush() {
  for (absl::string_view rest = buffer_; file_ && status_.ok() && !rest.empty();) {
    const ssize_t size = write(file_.get(), rest.data(), rest.size());
    if (size >= 0) {
      rest.remove_prefix(size);
    } else if (errno == EAGAIN) {
      // The program shares this stream, and has made it non-blocking.
      pollfd room{.fd = file_.get(), .events = POLLOUT, .revents = 0};
      poll(&room, 1, -1);
    } else {
      status_ = SystemError("cannot write " + name_);
    }
  }
  buffer_.clear();
}

}  // namespace weir::profile
