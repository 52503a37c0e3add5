#include "scheduler/server/rpc.h"

#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>
#include <grpcpp/server_posix.h>

#include <memory>
#include <thread>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "proto/control.grpc.pb.h"
#include "proto/tenant.grpc.pb.h"
#include "scheduler/server/listener.h"
#include "scheduler/server/node.h"

namespace weir {
namespace {

constexpr int kLargestMessage = 64 << 10;
constexpr int kMostStreamsOnAConnection = 4;

// A completion queue's tag. It owns what it captures, so a call lives while an operation is out.
using Completion = std::function<void(bool ok)>;
void* Then(Completion completion) { return new Completion(std::move(completion)); }

struct Server {
  // Null if the call's connection has ended.
  const Peer* PeerOf(const grpc::ServerContext& context) const {
    const std::string name = context.peer();
    int number = -1;
    return absl::SimpleAtoi(absl::StripPrefix(name, "fd:"), &number) ? listener->Find(number)
                                                                     : nullptr;
  }

  Node* node = nullptr;
  proto::Scheduler::AsyncService scheduler;
  proto::Control::AsyncService control;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  std::unique_ptr<grpc::Server> grpc;
  std::optional<Listener> listener;
};

class TenantStream final : public GrantSink, public std::enable_shared_from_this<TenantStream> {
 public:
  explicit TenantStream(Server& server) : server_(server) {}

  static void Await(Server& server) {
    auto call = std::make_shared<TenantStream>(server);
    server.scheduler.RequestAttend(&call->context_, &call->stream_, server.queue.get(),
                                   server.queue.get(), Then([call](bool ok) {
                                     Await(call->server_);
                                     if (ok) call->Read();
                                   }));
  }

  void Send(const proto::Grant& grant) override {
    unsent_ = grant;
    Write();
  }

  void Close() override { context_.TryCancel(); }

 private:
  void Read() {
    stream_.Read(&message_, Then([self = shared_from_this()](bool ok) {
      if (ok && self->Handle()) return self->Read();
      self->server_.node->Leave(self->id_);
      self->unsent_.reset();
      self->Close();
    }));
  }

  // False if the stream is to end.
  bool Handle() {
    if (id_ != 0) {
      server_.node->Hear(id_, message_);
      return !message_.has_hello();
    }
    const Peer* peer = server_.PeerOf(context_);
    if (peer == nullptr || !message_.has_hello()) return false;
    id_ = server_.node->Join(*peer, message_.hello(), *this);
    return true;
  }

  void Write() {
    if (writing_ || !unsent_) return;
    writing_ = true;
    stream_.Write(*unsent_, Then([self = shared_from_this()](bool ok) {
      self->writing_ = !ok;
      self->Write();
    }));
    unsent_.reset();
  }

  Server& server_;
  grpc::ServerContext context_;
  grpc::ServerAsyncReaderWriter<proto::Grant, proto::TenantMessage> stream_{&context_};
  proto::TenantMessage message_;
  TenantId id_ = 0;
  bool writing_ = false;
  std::optional<proto::Grant> unsent_;
};

// Serves one method of Control for good. `request` is its generated RequestX.
template <typename Request, typename Response, typename Requester>
void Serve(Server& server, Requester request,
           std::function<void(const Peer&, const Request&, const Node::Reply<Response>&)> handle) {
  struct Call {
    grpc::ServerContext context;
    Request request;
    grpc::ServerAsyncResponseWriter<Response> writer{&context};
  };
  auto call = std::make_shared<Call>();
  const auto reply = [call](const absl::StatusOr<Response>& response) {
    void* done = Then([call](bool) {});
    if (response.ok()) return call->writer.Finish(*response, grpc::Status::OK, done);
    call->writer.FinishWithError({static_cast<grpc::StatusCode>(response.status().code()),
                                  std::string(response.status().message())},
                                 done);
  };
  (server.control.*request)(&call->context, &call->request, &call->writer, server.queue.get(),
                            server.queue.get(), Then([=, &server](bool ok) {
                              Serve(server, request, handle);
                              if (!ok) return;
                              const Peer* peer = server.PeerOf(call->context);
                              if (peer == nullptr) return reply(absl::CancelledError());
                              handle(*peer, call->request, reply);
                            }));
}

template <typename Request, typename Response, typename Requester>
void Route(Server& server, Requester request,
           void (Node::*method)(const Peer&, const Request&, const Node::Reply<Response>&)) {
  Serve<Request, Response>(server, request, std::bind_front(method, server.node));
}

template <typename Request, typename Response, typename Requester>
void Route(Server& server, Requester request,
           absl::StatusOr<Response> (Node::*method)(const Peer&, const Request&)) {
  Serve<Request, Response>(
      server, request,
      [node = server.node, method](const Peer& peer, const Request& asked, const auto& reply) {
        reply((node->*method)(peer, asked));
      });
}

}  // namespace

void ServeRpcs(Loop& loop, Fd socket, Node& node) {
  Server& server = *new Server;
  server.node = &node;
  server.listener.emplace(loop, std::move(socket), [&server](int connection) {
    grpc::AddInsecureChannelFromFd(server.grpc.get(), connection);
  });

  grpc::ServerBuilder builder;
  builder.RegisterService(&server.scheduler);
  builder.RegisterService(&server.control);
  builder.SetMaxReceiveMessageSize(kLargestMessage);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMostStreamsOnAConnection);
  // Bandwidth probes would wake both sides for nothing, and a stopped tenant answers no ping.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, INT_MAX);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  server.queue = builder.AddCompletionQueue();
  server.grpc = builder.BuildAndStart();

  using Control = proto::Control::AsyncService;
  TenantStream::Await(server);
  Route(server, &Control::RequestCheck, &Node::Check);
  Route(server, &Control::RequestStatus, &Node::Status);
  Route(server, &Control::RequestHold, &Node::Hold);
  Route(server, &Control::RequestRelease, &Node::Release);
  Route(server, &Control::RequestSet, &Node::Set);
  Route(server, &Control::RequestPolicy, &Node::SwitchPolicy);

  std::thread([&loop, &server] {
    void* tag = nullptr;
    bool ok = false;
    while (server.queue->Next(&tag, &ok)) {
      const std::lock_guard lock(loop.mutex());
      (*std::unique_ptr<Completion>(static_cast<Completion*>(tag)))(ok);
    }
  }).detach();
}

}  // namespace weir
