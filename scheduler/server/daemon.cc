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

namespace {

absl::StatusOr<Tuning> MakeTuning(const DaemonOptions& options) {
  Tuning tuning;
  if (!options.floor.empty()) tuning.floor = ParseFraction(options.floor).value_or(1);
  if (tuning.floor <= 0.5) return tuning;
  return absl::InvalidArgumentError("bad floor: expected a share from 0% to 50%, not '" +
                                    options.floor + "'");
}

}  // namespace

absl::Status RunDaemon(const DaemonOptions& options) {
  const absl::StatusOr<Tuning> tuning = MakeTuning(options);
  if (!tuning.ok()) return tuning.status();
  absl::StatusOr<Policy> policy =
      options.policy.empty() ? DefaultPolicy() : LookUpPolicy(options.policy);
  if (!policy.ok()) return policy.status();

  // Before any thread starts, so that all inherit the mask.
  sigset_t endings;
  sigemptyset(&endings);
  sigaddset(&endings, SIGTERM);
  sigaddset(&endings, SIGINT);
  pthread_sigmask(SIG_BLOCK, &endings, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  absl::StatusOr<Fd> socket = Listen(options.socket);
  if (!socket.ok()) return socket.status();

  Overrides overrides(options.socket + ".state");
  if (options.policy.empty()) {
    policy = FindPolicy(overrides.policy()).value_or(*policy);
  } else if (absl::Status status = overrides.PutPolicy(""); !status.ok()) {
    return status;
  }

  Loop loop;
  Node node(loop, std::move(overrides), *tuning, *std::move(policy));
  // Tenants fail open when their streams end, and all else is already on disk.
  const Loop::Watch ending(loop, Fd(signalfd(-1, &endings, SFD_CLOEXEC)), EPOLLIN, [&] {
    unlink(options.socket.c_str());
    std::_Exit(0);
  });
  {
    const std::lock_guard lock(loop.mutex());
    for (const auto& start : options.extensions) {
      if (const absl::Status status = start(node); !status.ok()) {
        // An earlier one may have a thread that uses the node, so there is no unwinding.
        Say(status.message());
        unlink(options.socket.c_str());
        std::_Exit(absl::IsInvalidArgument(status) ? 2 : 1);
      }
    }
    ServeRpcs(node, *std::move(socket));
  }
  Say("listening on " + options.socket);
  loop.Run();
}

}  // namespace weir
