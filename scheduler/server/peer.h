// Who is at the other end of a connection. All of it comes from the kernel, so it can be trusted.

#ifndef WEIR_SCHEDULER_SERVER_PEER_H_
#define WEIR_SCHEDULER_SERVER_PEER_H_

#include <sys/types.h>

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace weir {

// Unlike a pid, it is never reused within one boot.
struct ProcessId {
  // Zero for a process outside the daemon's pid namespace.
  pid_t pid = 0;
  // Zero where /proc hides the process.
  uint64_t start_time = 0;

  auto operator<=>(const ProcessId&) const = default;
};

struct ProcessInfo {
  ProcessId id;
  pid_t parent = 0;
};

// From /proc. Nothing if the process is gone or hidden.
std::optional<ProcessInfo> InspectProcess(pid_t pid);
bool IsAlive(const ProcessId& process);
bool DescendsFrom(pid_t pid, pid_t ancestor);
// Zero if it is unknown.
int NiceValue(pid_t pid);

// Its path in each hierarchy, as the daemon's cgroup namespace shows it. Anyone may read this of
// any process, unless /proc hides it.
std::vector<std::string> CgroupsOf(pid_t pid);

// As constructed it is a stranger, who owns nothing and may do nothing.
struct Peer {
  // The kernel gives this to no user.
  static constexpr uid_t kNobody = -1;

  ProcessId process = {};
  uid_t uid = kNobody;
  // The primary one included.
  std::vector<gid_t> groups = {};
  std::vector<std::string> cgroups = {};
};

// Only its pid, user and groups, which are cheap to learn.
std::optional<Peer> PeerOf(int socket);
// Adds what /proc knows. False if the process that connected has ended, since its pid may be
// another's by now.
bool Identify(int socket, Peer& peer);

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_PEER_H_
