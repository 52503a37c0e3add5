#include "cli/sandbox/child.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace weir::cli {

Child::Child(std::string name, const Words& command, const Environment& changes)
    : name_(std::move(name)), errors_(memfd_create("stderr", MFD_CLOEXEC)) {
  int ends[2];
  if (!errors_ || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    start_ = SystemError("cannot start " + name_);
  } else {
    socket_ = Fd(ends[0]);
    const Fd theirs(ends[1]);
    absl::StatusOr<Subprocess> started = Subprocess::Start(command, {.environment = changes,
                                                                     .input = theirs.get(),
                                                                     .output = theirs.get(),
                                                                     .errors = errors_.get()});
    start_ = started.status();
    if (started.ok()) process_.emplace(*std::move(started));
  }
  closed_ = !process_;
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
  WEIR_RETURN_IF_ERROR(start_);
  if (!Speaks(limit)) return Silence(limit);
  const size_t end = received_.find('\n');
  if (end == std::string::npos) return process_->AwaitEnd(kPatience) ? Alive() : Silence(limit);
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
  const auto ending = process_->AwaitEnd(deadline - MonotonicNow());
  if (!ending) return Silence(kPatience);
  if (ending->succeeded()) return received_;
  const std::string words = LastWords();
  return words.empty() ? Alive() : absl::InternalError(words);
}

absl::Status Child::Alive() {
  WEIR_RETURN_IF_ERROR(start_);
  const auto ending = process_->AwaitEnd(absl::ZeroDuration());
  if (!ending) return absl::OkStatus();
  const std::string how = ending->signal != 0
                              ? absl::StrCat(" died (", strsignal(ending->signal), ")")
                              : absl::StrCat(" ended with status ", ending->status);
  const std::string words = LastWords();
  return absl::InternalError(absl::StrCat(name_, how, words.empty() ? "" : ": ", words));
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

}  // namespace weir::cli
