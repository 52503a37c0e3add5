// A tenant that a test drives by hand, over real gRPC. It sends each line of its input, a
// TenantMessage in Protobuf's text format, and prints each grant as JSON. It prints `null` when the
// stream ends. The line "fork" leaves a child that keeps the socket open until the input ends.

#include <google/protobuf/text_format.h>
#include <grpcpp/create_channel_posix.h>
#include <poll.h>

#include <algorithm>
#include <iostream>
#include <thread>

#include "base/system.h"
#include "proto/json.h"
#include "proto/tenant.grpc.pb.h"

int main() {
  absl::StatusOr<weir::Fd> socket = weir::Connect(weir::SocketPath());
  if (!socket.ok()) {
    weir::Say(socket.status().message());
    return 1;
  }
  const auto stub =
      weir::proto::Scheduler::NewStub(grpc::CreateInsecureChannelFromFd("weir", socket->Release()));
  grpc::ClientContext context;
  const auto stream = stub->Attend(&context);
  std::thread([&] {
    for (weir::proto::Grant grant; stream->Read(&grant);) {
      std::string json = weir::ToJson(grant);
      std::erase(json, '\n');
      std::cout << json << '\n' << std::flush;
    }
    std::cout << "null\n" << std::flush;
  }).detach();

  for (std::string line; std::getline(std::cin, line);) {
    weir::proto::TenantMessage message;
    if (line == "fork") {
      pollfd hangup{.fd = STDIN_FILENO, .events = 0, .revents = 0};
      if (fork() == 0) _exit(poll(&hangup, 1, /*timeout=*/120'000));
    } else if (google::protobuf::TextFormat::ParseFromString(line, &message)) {
      stream->Write(message);
    } else {
      _exit(2);
    }
  }
  _exit(0);
}
