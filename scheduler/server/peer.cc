#include "scheduler/server/peer.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/system.h"

namespace weir {

std::optional<ProcessInfo> InspectProcess(pid_t pid) {
  const absl::StatusOr<std::string> stat = ReadFile(absl::StrCat("/proc/", pid, "/stat"));
  if (!stat.ok()) return {};
  // The second field is the program's name in brackets, and may hold anything.
  const std::vector<std::string> rest = absl::StrSplit(stat->substr(stat->rfind(')') + 1), ' ');
  const auto field = [&](size_t number, auto* value) {
    return number - 2 < rest.size() && absl::SimpleAtoi(rest[number - 2], value);
  };
  ProcessInfo info{.id = {.pid = pid}};
  if (field(4, &info.parent) && field(22, &info.id.start_time)) return info;
  return {};
}

bool IsAlive(const ProcessId& process) {
  if (process.start_time == 0)
    return process.pid > 0 && (kill(process.pid, 0) == 0 || errno == EPERM);
  const std::optional<ProcessInfo> info = InspectProcess(process.pid);
  return info && info->id == process;
}

bool DescendsFrom(pid_t pid, pid_t ancestor) {
  constexpr int kMostGenerations = 64;
  for (int generation = 0; generation < kMostGenerations; ++generation) {
    const std::optional<ProcessInfo> info = InspectProcess(pid);
    if (!info) return false;
    if (info->parent == ancestor) return true;
    pid = info->parent;
  }
  return false;
}

int NiceValue(pid_t pid) {
  errno = 0;
  const int nice = pid > 0 ? getpriority(PRIO_PROCESS, pid) : 0;
  return errno == 0 ? nice : 0;
}

std::vector<std::string> CgroupsOf(pid_t pid) {
  const std::string lines = ReadFile(absl::StrCat("/proc/", pid, "/cgroup")).value_or("");
  std::vector<std::string> paths;
  for (const absl::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (std::ranges::count(paths, fields.back()) == 0) paths.push_back(fields.back());
  }
  return paths;
}

std::optional<Peer> PeerOf(int socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) return {};
  Peer peer{.process = {.pid = credentials.pid}, .uid = credentials.uid, .groups = {}};

  // The first call only learns the size.
  size = 0;
  getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
  peer.groups.resize(size / sizeof(gid_t));
  if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, peer.groups.data(), &size) != 0) {
    peer.groups.clear();
  }
  peer.groups.push_back(credentials.gid);
  return peer;
}

bool Identify(int socket, Peer& peer) {
  if (const auto info = InspectProcess(peer.process.pid)) peer.process = info->id;
  peer.cgroups = CgroupsOf(peer.process.pid);

  // SO_PEERPIDFD, since Linux 6.5.
  constexpr int kPeerPidfd = 77;
  int number = -1;
  socklen_t size = sizeof number;
  if (getsockopt(socket, SOL_SOCKET, kPeerPidfd, &number, &size) != 0) {
    return errno != EINVAL && errno != ESRCH;
  }
  const Fd process(number);
  pollfd ended{.fd = process.get(), .events = POLLIN, .revents = 0};
  return poll(&ended, 1, 0) <= 0;
}

}  // namespace weir
