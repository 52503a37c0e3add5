#include "scheduler/server/listener.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <utility>

namespace weir {
namespace {

constexpr rlim_t kWantedDescriptors = 32768;

int RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::min(limit.rlim_max, kWantedDescriptors);
  setrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(limit.rlim_cur);
}

}  // namespace

absl::StatusOr<Fd> Listen(const std::string& path) {
  const absl::StatusOr<sockaddr_un> address = SocketAddress(path);
  if (!address.ok()) return address.status();
  const std::string failure = "cannot listen on " + path;
  struct stat existing{};
  if (lstat(path.c_str(), &existing) == 0 && !S_ISSOCK(existing.st_mode)) {
    return absl::FailedPreconditionError(failure + ": it exists and is not a socket");
  }
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  if (mkdir(folder.c_str(), 0755) == 0) {
    chmod(folder.c_str(), 0755);
  } else if (!folder.empty() && errno != EEXIST) {
    return SystemError(failure);
  }

  // The lock settles a race between two daemons that both find the socket stale.
  Fd lock(open((path + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!lock) return SystemError(failure);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 || Connect(path).ok()) {
    return absl::AlreadyExistsError("a daemon is already running on " + path);
  }
  unlink(path.c_str());
  Fd listening(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  // Anyone may connect: what each may do follows from their credentials.
  const mode_t mask = umask(0111);
  const int failed =
      bind(listening.get(), reinterpret_cast<const sockaddr*>(&*address), sizeof *address);
  umask(mask);
  if (failed != 0 || listen(listening.get(), SOMAXCONN) != 0) return SystemError(failure);
  lock.Release();
  return listening;
}

Listener::Listener(Loop& loop, Fd socket, std::function<void(int)> adopt)
    : loop_(loop),
      adopt_(std::move(adopt)),
      socket_(loop, std::move(socket), EPOLLIN, [this] { Accept(); }),
      first_number_(RaiseDescriptorLimit() / 2),
      next_number_(first_number_) {
  // Growing the descriptor table stalls a threaded process for milliseconds, so do it only now.
  const Fd highest(fcntl(socket_.fd(), F_DUPFD_CLOEXEC, 2 * first_number_ - 1));
}

const Peer* Listener::Find(int number) const {
  const auto found = connections_.find(number);
  return found != connections_.end() ? &found->second.peer : nullptr;
}

Fd Listener::Renumber(int socket) {
  for (const int from : {next_number_, first_number_}) {
    if (Fd copy(fcntl(socket, F_DUPFD_CLOEXEC, from)); copy) {
      next_number_ = copy.get() + 1;
      return copy;
    }
  }
  return Fd();
}

void Listener::Accept() {
  Fd socket(accept4(socket_.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  // A connection and its pidfd take two descriptors below the range. Staying well inside that
  // keeps accept from failing, and most of the range free.
  if (!socket || std::ssize(connections_) >= first_number_ / 3) return;
  std::optional<Peer> peer = PeerOf(socket.get());
  Fd copy = Renumber(socket.get());
  if (!peer || !copy) return;

  const int number = copy.get();
  Connection& connection = connections_[number];
  connection.peer = *std::move(peer);
  connection.hangup.emplace(loop_, std::move(socket), EPOLLRDHUP,
                            [this, number] { connections_.erase(number); });
  adopt_(copy.Release());
}

}  // namespace weir
