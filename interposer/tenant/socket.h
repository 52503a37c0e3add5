// The daemon's socket, kept out of the host's way. Only the reporter thread calls these.

#ifndef WEIR_INTERPOSER_TENANT_SOCKET_H_
#define WEIR_INTERPOSER_TENANT_SOCKET_H_

#include <string>

namespace weir {

// Gives this thread, and those it starts, a descriptor table of their own. The host can then close
// or reuse any number it likes, and a forked child inherits none of the link's descriptors. False
// on a kernel before Linux 5.9.
bool LeaveHostDescriptors();

// A non-blocking connection, or -1. Never waits.
int ConnectTo(const std::string& path);

}  // namespace weir

#endif  // WEIR_INTERPOSER_TENANT_SOCKET_H_
