// The daemon's unix socket. Failures are left in errno, so that the interposer can call these too.

#ifndef WEIR_BASE_SOCKET_H_
#define WEIR_BASE_SOCKET_H_

#include <sys/un.h>

#include <optional>
#include <string>

#include "base/fd.h"

namespace weir {

// WEIR_SOCKET, or the default.
std::string SocketPath();

// Nothing if the path is too long.
std::optional<sockaddr_un> UnixAddress(const std::string& path);

// Never waits, and returns a descriptor that does not block.
Fd TryConnect(const std::string& path);

}  // namespace weir

#endif  // WEIR_BASE_SOCKET_H_
