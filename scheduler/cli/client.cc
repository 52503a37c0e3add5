#include "scheduler/cli/client.h"

#include <grpc/grpc.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include "absl/strings/str_cat.h"
#include "scheduler/base/system.h"

namespace weir {

absl::Status CallDaemon(const char* method, const google::protobuf::Message& request,
                        google::protobuf::Message& reply, absl::Duration limit) {
  const std::string path = SocketPath();
  absl::StatusOr<Fd> socket = Connect(path);
  if (!socket.ok()) return absl::UnavailableError(socket.status().message());

  // Never undone: gRPC takes longer to shut down than the call does.
  grpc_init();
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  grpc::TemplatedGenericStub<google::protobuf::Message, google::protobuf::Message> stub(
      grpc::CreateCustomInsecureChannelFromFd("weir", socket->Release(), arguments));
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + limit));
  grpc::CompletionQueue queue;
  const std::string name = absl::StrCat("/weir.proto.Control/", method);
  const auto call = stub.PrepareUnaryCall(&context, name, request, &queue);
  grpc::Status status;
  call->StartCall();
  call->Finish(&reply, &status, &status);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);

  switch (status.error_code()) {
    case grpc::DEADLINE_EXCEEDED:
      return absl::UnavailableError(
          absl::StrCat("the daemon at ", path, " did not answer in ", absl::FormatDuration(limit)));
    case grpc::UNAVAILABLE:
      return absl::UnavailableError(absl::StrCat("no daemon answers at ", path));
    default:
      return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
  }
}

}  // namespace weir
