#include "scheduler/base/system.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "absl/strings/str_cat.h"
#include "scheduler/base/text.h"

namespace weir {

absl::Time MonotonicNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return absl::TimeFromTimespec(now);
}

absl::Duration ThreadTime() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return absl::DurationFromTimespec(used);
}

absl::Status SystemError(const std::string& what) {
  const int cause = errno;
  return {absl::ErrnoToStatusCode(cause), absl::StrCat(what, ": ", std::strerror(cause))};
}

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t most) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return SystemError("cannot read " + path);
  std::string content;
  char block[4096];
  while (const ssize_t size = read(file.get(), block, sizeof block)) {
    if (size < 0) return SystemError("cannot read " + path);
    content.append(block, size);
    if (content.size() > most) {
      return absl::InvalidArgumentError(absl::StrCat(path, " is larger than ", most >> 10, " KiB"));
    }
  }
  return content;
}

void Say(absl::string_view message) {
  std::fprintf(stderr, "weir: %s\n", Printable(message).c_str());
}

std::string SocketPath() {
  const char* path = std::getenv("WEIR_SOCKET");
  return path != nullptr && *path != '\0' ? path : "/run/weir/weir.sock";
}

absl::StatusOr<sockaddr_un> SocketAddress(const std::string& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (path.size() >= sizeof address.sun_path) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the socket path ", path, " is too long: at most ", sizeof address.sun_path - 1, " bytes"));
  }
  path.copy(address.sun_path, path.size());
  return address;
}

absl::StatusOr<Fd> Connect(const std::string& path) {
  const absl::StatusOr<sockaddr_un> address = SocketAddress(path);
  if (!address.ok()) return address.status();
  Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!connection ||
      connect(connection.get(), reinterpret_cast<const sockaddr*>(&*address), sizeof *address)) {
    return absl::UnavailableError(SystemError("no daemon at " + path).message());
  }
  return connection;
}

}  // namespace weir
