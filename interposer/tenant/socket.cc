#include "interposer/tenant/socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace weir {

bool LeaveHostDescriptors() {
  if (close_range(0, ~0U, CLOSE_RANGE_UNSHARE) != 0) return false;
  // Libraries log to descriptor 2, which must not turn out to be the socket.
  for (int standard = 0; standard < 3; ++standard) open("/", O_PATH);
  return true;
}

int ConnectTo(const std::string& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (path.size() >= sizeof address.sun_path) return -1;
  path.copy(address.sun_path, path.size());
  const int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (connection < 0) return -1;
  if (connect(connection, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) {
    return connection;
  }
  close(connection);
  return -1;
}

}  // namespace weir
