// The daemon's socket and its connections. Runs under the scheduling lock.

#ifndef WEIR_SCHEDULER_SERVER_LISTENER_H_
#define WEIR_SCHEDULER_SERVER_LISTENER_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/mutex.h"
#include "scheduler/server/frames.h"
#include "scheduler/server/loop.h"
#include "scheduler/server/node/access.h"
#include "scheduler/server/quotas.h"

namespace weir {

// Listens at `path`, replacing a stale socket. Fails if another daemon is there.
absl::StatusOr<Fd> Listen(const std::string& path);

// gRPC tells a call's connection only by its descriptor's number, and closes descriptors without
// notice. Were a number reused at once, a call still queued from a closed connection would pass as
// the next user's. So the numbers given to gRPC go round a range of thousands.
class Listener {
 public:
  struct Connection {
    Peer peer;
    bool admin = false;
    // Under the listener's own lock.
    FrameReader frames;
    std::optional<Loop::Watch> hangup;
  };

  // `adopt` takes over each new connection's descriptor. A process has at most one listener, which
  // lives until it ends.
  Listener(Loop& loop, Fd socket, const Access& access, Quotas& quotas,
           std::function<void(int)> adopt);

  // Null once the connection that was adopted under this number has ended.
  std::shared_ptr<Connection> Find(int number) const;
  void CallEnded(Connection& connection);

  // From any thread, with what it has just read from a descriptor. False if that is a connection
  // which must end.
  bool Inspect(int number, std::string_view bytes);

 private:
  void Accept();
  bool Admit(int socket, Connection& connection);
  void Drop(int number);
  // A duplicate under the next free number of the range.
  Fd Renumber(int socket);

  Loop& loop_;
  const Access& access_;
  Quotas& quotas_;
  std::function<void(int)> adopt_;
  Loop::Watch socket_;
  // Taken after the scheduling lock, since gRPC's reads come without that.
  mutable Mutex mutex_;
  std::map<int, std::shared_ptr<Connection>> connections_ ABSL_GUARDED_BY(mutex_);
  const int first_number_;
  int next_number_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_LISTENER_H_
