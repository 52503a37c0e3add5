#include "base/socket.h"

#include <sys/socket.h>

#include <cerrno>

#include "base/environment.h"

namespace weir {

std::string SocketPath() { return Variable("WEIR_SOCKET", "/run/weir/weir.sock"); }

std::optional<sockaddr_un> UnixAddress(const std::string& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (path.size() >= sizeof address.sun_path) {
    errno = ENAMETOOLONG;
    return std::nullopt;
  }
  path.copy(address.sun_path, path.size());
  return address;
}

Fd TryConnect(const std::string& path) {
  const std::optional<sockaddr_un> address = UnixAddress(path);
  if (!address) return Fd();
  Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const auto* generic = reinterpret_cast<const sockaddr*>(&*address);
  if (!connection || connect(connection.get(), generic, sizeof *address) != 0) return Fd();
  return connection;
}

}  // namespace weir
