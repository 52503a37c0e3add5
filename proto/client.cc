#include "proto/client.h"

#include <grpc/grpc.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include "absl/strings/str_cat.h"
#include "base/system.h"
#include "proto/codec.h"

namespace weir {

namespace {

using google::protobuf::Message;

// Returns Cancelled if `each` or `stop` ended it.
absl::Status Converse(const char* method, const Message& request, Message& reply,
                      const std::function<bool()>& each, const std::function<bool()>& stop) {
  if (request.ByteSizeLong() > kLargestMessage) {
    return absl::InvalidArgumentError("the arguments are too long: the daemon takes 64 KiB");
  }
  const std::string path = SocketPath();
  absl::StatusOr<Fd> socket = Connect(path);
  if (!socket.ok()) return absl::UnavailableError(socket.status().message());

  // Never undone: gRPC takes longer to shut down than the call does.
  grpc_init();
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  grpc::TemplatedGenericStub<Message, Message> stub(
      grpc::CreateCustomInsecureChannelFromFd("weir", socket->Release(), arguments));
  grpc::ClientContext context;
  grpc::CompletionQueue queue;
  bool cancelled = false;
  const auto cancel = [&] {
    cancelled = true;
    context.TryCancel();
  };
  const auto completes = [&] {
    void* tag = nullptr;
    bool ok = false;
    while (queue.AsyncNext(&tag, &ok, absl::ToChronoTime(absl::Now() + absl::Milliseconds(100))) ==
           grpc::CompletionQueue::TIMEOUT) {
      if (stop && stop()) cancel();
    }
    return ok;
  };

  const auto call = stub.PrepareCall(
      &context, absl::StrCat(*method == '/' ? "" : "/weir.proto.Control/", method), &queue);
  call->StartCall(&queue);
  if (completes()) {
    call->WriteLast(request, {}, &queue);
    completes();
    while (!cancelled && (call->Read(&reply, &queue), completes())) {
      if (!each() || (stop && stop())) cancel();
    }
  }
  grpc::Status status;
  call->Finish(&status, &queue);
  completes();

  if (status.ok()) return absl::OkStatus();
  if (cancelled) return absl::CancelledError();
  if (status.error_code() == grpc::UNAVAILABLE || status.error_code() == grpc::CANCELLED) {
    return absl::UnavailableError(absl::StrCat("no daemon answers at ", path,
                                               ": it has ended, or this user is over its limits"));
  }
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace

absl::Status CallDaemon(const char* method, const Message& request, Message& reply,
                        absl::Duration limit) {
  const absl::Time deadline = MonotonicNow() + limit;
  absl::Status status = Converse(
      method, request, reply, [] { return true; }, [&] { return MonotonicNow() >= deadline; });
  if (!absl::IsCancelled(status)) return status;
  return absl::UnavailableError(absl::StrCat("the daemon at ", SocketPath(), " did not answer in ",
                                             absl::FormatDuration(limit)));
}

absl::Status StreamFromDaemon(const char* method, const Message& request, Message& reply,
                              const std::function<bool()>& each,
                              const std::function<bool()>& stop) {
  const absl::Status status = Converse(method, request, reply, each, stop);
  return absl::IsCancelled(status) ? absl::OkStatus() : status;
}

}  // namespace weir
