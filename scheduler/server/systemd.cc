#include "scheduler/server/systemd.h"

#include <sys/socket.h>

#include <cstddef>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "base/environment.h"
#include "base/system.h"

namespace weir {

void TellSystemd(const std::string& lines) {
  const std::string path = Variable("NOTIFY_SOCKET");
  absl::StatusOr<sockaddr_un> address = SocketAddress(path);
  if (path.empty() || !address.ok()) return;
  if (path[0] == '@') address->sun_path[0] = '\0';
  const Fd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  sendto(sender.get(), lines.data(), lines.size(), 0, reinterpret_cast<sockaddr*>(&*address),
         offsetof(sockaddr_un, sun_path) + path.size());
}

absl::Duration WatchdogInterval() {
  int64_t microseconds = 0;
  const std::string watched = Variable("WATCHDOG_PID");
  if (!absl::SimpleAtoi(Variable("WATCHDOG_USEC"), &microseconds) || microseconds <= 0 ||
      (!watched.empty() && watched != std::to_string(getpid()))) {
    return absl::InfiniteDuration();
  }
  return absl::Microseconds(microseconds) / 3;
}

}  // namespace weir
