#include "scheduler/server/daemon.h"

#include <sys/epoll.h>
#include <sys/signalfd.h>

#include <csignal>
#include <cstdlib>
#include <utility>

#include "scheduler/server/listener.h"
#include "scheduler/server/node.h"
#include "scheduler/server/rpc.h"

namespace weir {

absl::Status RunDaemon(const DaemonOptions& options) {
  // Before any thread starts, so that all inherit the mask.
  sigset_t endings;
  sigemptyset(&endings);
  sigaddset(&endings, SIGTERM);
  sigaddset(&endings, SIGINT);
  pthread_sigmask(SIG_BLOCK, &endings, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  absl::StatusOr<Fd> socket = Listen(options.socket);
  if (!socket.ok()) return socket.status();

  Loop loop;
  Node node(loop, Overrides(options.socket + ".state"));
  // Tenants fail open when their streams end, and all else is already on disk.
  const Loop::Watch ending(loop, Fd(signalfd(-1, &endings, SFD_CLOEXEC)), EPOLLIN, [&] {
    unlink(options.socket.c_str());
    std::_Exit(0);
  });
  ServeRpcs(loop, *std::move(socket), node);
  Say("listening on " + options.socket);
  loop.Run();
}

}  // namespace weir
