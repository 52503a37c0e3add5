// The methods that the daemon serves, apart from gRPC. All of it runs under the scheduling lock,
// and none of it waits on a client.

#ifndef WEIR_SCHEDULER_SERVER_ROUTER_H_
#define WEIR_SCHEDULER_SERVER_ROUTER_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "proto/control.pb.h"
#include "scheduler/server/peer.h"

namespace weir {

// One call of a client. No method calls back, and all do nothing once the call is finished.
class Call {
 public:
  virtual ~Call() = default;

  // Queues a message. A client that lets too much pile up has its call cancelled.
  virtual void Send(const google::protobuf::MessageLite& message) = 0;
  // The same, but it takes the place of all that could not go out yet.
  virtual void SendNewest(const google::protobuf::MessageLite& message) = 0;
  // Bytes that the client has not taken yet.
  virtual size_t backlog() const = 0;
  // Ends the call, after what is queued.
  virtual void Finish(const absl::Status& status) = 0;
  // Ends it now.
  virtual void Cancel() = 0;

  Peer peer;
  // As of the call's start.
  bool admin = false;
  // Called once, whichever side ends the call. Both callbacks are then dropped, so they may own it.
  std::function<void()> on_end;
  std::function<void(const std::string& bytes)> on_message;
};

class Router {
 public:
  struct Method {
    std::function<void(const std::shared_ptr<Call>&)> start;
    // The client sends any number of messages, and the call is over when it stops. Otherwise one.
    bool listens = false;
  };

  // `name` is as on the wire: "/weir.proto.Control/Status".
  template <typename Request, typename Response>
  void Unary(const std::string& name,
             std::function<absl::StatusOr<Response>(const Call&, const Request&)> handle) {
    ServerStream<Request>(name, [handle = std::move(handle)](const std::shared_ptr<Call>& call,
                                                             const Request& asked) {
      Answer(*call, handle(*call, asked));
    });
  }

  // Also for a unary call that is answered later.
  template <typename Request>
  void ServerStream(const std::string& name,
                    std::function<void(const std::shared_ptr<Call>&, const Request&)> handle) {
    methods_[name].start = [handle = std::move(handle)](const std::shared_ptr<Call>& call) {
      Parse<Request>(*call, [handle, call](const Request& asked) { handle(call, asked); });
    };
  }

  // `open` returns what is to hear the client's messages, or null once it has finished the call.
  template <typename Request>
  void Bidirectional(
      const std::string& name,
      std::function<std::function<void(const Request&)>(const std::shared_ptr<Call>&)> open) {
    methods_[name] = {[open = std::move(open)](const std::shared_ptr<Call>& call) {
                        if (auto hear = open(call)) Parse<Request>(*call, std::move(hear));
                      },
                      true};
  }

  // For a unary call whose answer is empty.
  static void Acknowledge(Call& call, const absl::Status& status) {
    if (status.ok()) call.Send(proto::Done());
    call.Finish(status);
  }

  template <typename Response>
  static void Answer(Call& call, const absl::StatusOr<Response>& response) {
    if (response.ok()) call.Send(*response);
    call.Finish(response.status());
  }

  const std::map<std::string, Method>& methods() const { return methods_; }

 private:
  template <typename Request>
  static void Parse(Call& call, std::function<void(const Request&)> hear) {
    call.on_message = [&call, hear = std::move(hear),
                       request = Request()](const std::string& bytes) mutable {
      if (request.ParseFromString(bytes)) return hear(request);
      call.Finish(absl::InvalidArgumentError("malformed " + request.GetTypeName()));
    };
  }

  std::map<std::string, Method> methods_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_ROUTER_H_
