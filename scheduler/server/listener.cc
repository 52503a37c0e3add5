#include "scheduler/server/listener.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <utility>

namespace weir {
namespace {

constexpr rlim_t kWantedDescriptors = 32768;

std::atomic<Listener*> the_listener;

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

Listener::Listener(Loop& loop, Fd socket, const Access& access, Quotas& quotas,
                   std::function<void(int)> adopt)
    : loop_(loop),
      access_(access),
      quotas_(quotas),
      adopt_(std::move(adopt)),
      socket_(loop, std::move(socket), EPOLLIN, [this] { Accept(); }),
      first_number_(RaiseDescriptorLimit() / 2),
      next_number_(first_number_) {
  // Growing the descriptor table stalls a threaded process for milliseconds, so do it only now.
  const Fd highest(fcntl(socket_.fd(), F_DUPFD_CLOEXEC, 2 * first_number_ - 1));
  // A connection and its tenant's pidfd take two descriptors below the range. Staying well inside
  // that keeps accept from failing, and most of the range free.
  quotas_.SetCapacity(first_number_ / 3);
  the_listener = this;
}

std::shared_ptr<Listener::Connection> Listener::Find(int number) const {
  const MutexLock lock(mutex_);
  const auto found = connections_.find(number);
  return found != connections_.end() ? found->second : nullptr;
}

void Listener::CallEnded(Connection& connection) {
  const MutexLock lock(mutex_);
  connection.frames.CallEnded();
}

bool Listener::Inspect(int number, std::string_view bytes) {
  if (number < first_number_) return true;
  const MutexLock lock(mutex_);
  const auto found = connections_.find(number);
  if (found == connections_.end()) return false;
  Connection& connection = *found->second;
  const uid_t user = connection.peer.uid;
  const double cost = connection.frames.Read(bytes);
  if (const char* fault = connection.frames.fault()) {
    return quotas_.Refuse(MonotonicNow(), user, "protocol", fault).ok();
  }
  return connection.admin || quotas_.Spend(MonotonicNow(), user, Quotas::kFrames, cost).ok();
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

bool Listener::Admit(int socket, Connection& connection) {
  std::optional<Peer> peer = PeerOf(socket);
  if (!peer) return false;
  // A flood is turned away before anything is read from /proc.
  const bool early = access_.HasAdminIds(*peer);
  if (early && !Identify(socket, *peer)) return false;
  const absl::Time now = MonotonicNow();
  connection.admin = early && access_.IsAdmin(*peer);
  connection.peer = *std::move(peer);
  const uid_t user = connection.peer.uid;
  return quotas_.MayTake(now, user, connection.admin, Quotas::kConnections).ok() &&
         (connection.admin || quotas_.Spend(now, user, Quotas::kConnects, 1).ok()) &&
         (early || Identify(socket, connection.peer));
}

void Listener::Accept() {
  Fd socket(accept4(socket_.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  const auto connection = std::make_shared<Connection>();
  if (!socket || !Admit(socket.get(), *connection)) return;
  Fd copy = Renumber(socket.get());
  if (!copy) return;

  const int number = copy.get();
  Drop(number);
  quotas_.Take(connection->peer.uid, Quotas::kConnections, 1);
  connection->hangup.emplace(loop_, std::move(socket), EPOLLRDHUP, [=, this] { Drop(number); });
  {
    const MutexLock lock(mutex_);
    connections_[number] = connection;
  }
  adopt_(copy.Release());
}

void Listener::Drop(int number) {
  const std::shared_ptr<Connection> connection = Find(number);
  if (connection == nullptr) return;
  // A client that has closed only its own half would otherwise keep gRPC writing to it.
  shutdown(connection->hangup->fd(), SHUT_RDWR);
  connection->hangup.reset();
  quotas_.Take(connection->peer.uid, Quotas::kConnections, -1);
  const MutexLock lock(mutex_);
  connections_.erase(number);
}

}  // namespace weir

// gRPC is linked statically, with --wrap=recvmsg. It has no public hook for a connection's bytes,
// and a relay would add a thread's wake-up to every report.
extern "C" ssize_t __real_recvmsg(int fd, msghdr* message, int flags);
extern "C" ssize_t __wrap_recvmsg(int fd, msghdr* message, int flags) {
  const ssize_t size = __real_recvmsg(fd, message, flags);
  weir::Listener* listener = weir::the_listener;
  if (size <= 0 || listener == nullptr) return size;
  size_t left = size;
  for (const iovec* part = message->msg_iov; left > 0; ++part) {
    const std::string_view bytes(static_cast<char*>(part->iov_base), std::min(left, part->iov_len));
    if (!listener->Inspect(fd, bytes)) {
      shutdown(fd, SHUT_RDWR);
      return 0;
    }
    left -= bytes.size();
  }
  return size;
}
