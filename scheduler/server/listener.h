// The daemon's socket and its connections. Runs under the loop's lock.

#ifndef WEIR_SCHEDULER_SERVER_LISTENER_H_
#define WEIR_SCHEDULER_SERVER_LISTENER_H_

#include <functional>
#include <map>
#include <string>

#include "scheduler/server/loop.h"
#include "scheduler/server/peer.h"

namespace weir {

// Listens at `path`, replacing a stale socket. Fails if another daemon is there.
absl::StatusOr<Fd> Listen(const std::string& path);

// gRPC tells a call's connection only by its descriptor's number, and closes descriptors without
// notice. Were a number reused at once, a call still queued from a closed connection would pass as
// the next user's. So the numbers given to gRPC go round a range of thousands.
class Listener {
 public:
  // `adopt` takes over each new connection's descriptor.
  Listener(Loop& loop, Fd socket, std::function<void(int)> adopt);

  // Null once the connection that was adopted under this number has ended.
  const Peer* Find(int number) const;

 private:
  struct Connection {
    Peer peer;
    std::optional<Loop::Watch> hangup;
  };

  void Accept();
  // A duplicate under the next free number of the range.
  Fd Renumber(int socket);

  Loop& loop_;
  std::function<void(int)> adopt_;
  Loop::Watch socket_;
  std::map<int, Connection> connections_;
  int first_number_;
  int next_number_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_LISTENER_H_
