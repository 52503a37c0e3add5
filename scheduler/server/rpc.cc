#include "scheduler/server/rpc.h"

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include <deque>
#include <memory>
#include <thread>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "scheduler/server/host.h"
#include "scheduler/server/listener.h"

namespace weir {
namespace {

constexpr int kLargestMessage = 64 << 10;
constexpr int kMostStreamsOnAConnection = 4;
constexpr size_t kLargestBacklog = 16 << 20;

// A completion queue's tag. It owns what it captures, so a call lives while an operation is out.
using Completion = std::function<void(bool ok)>;
void* Then(Completion completion) { return new Completion(std::move(completion)); }

struct Server {
  Host* host = nullptr;
  grpc::AsyncGenericService service;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  std::unique_ptr<grpc::Server> grpc;
  std::optional<Listener> listener;
};

// On the wire every kind of call is a stream in both directions.
class GrpcCall final : public Call, public std::enable_shared_from_this<GrpcCall> {
 public:
  explicit GrpcCall(Server& server) : server_(server) {}

  static void Await(Server& server) {
    auto call = std::make_shared<GrpcCall>(server);
    call->context_.AsyncNotifyWhenDone(Then([call](bool) { call->End(); }));
    server.service.RequestCall(&call->context_, &call->stream_, server.queue.get(),
                               server.queue.get(), Then([call](bool ok) {
                                 Await(call->server_);
                                 if (ok) call->Start();
                               }));
  }

  void Send(const google::protobuf::MessageLite& message) override {
    if (over_) return;
    if (backlog_ > kLargestBacklog) return Cancel();
    backlog_ += unsent_.emplace_back(message.SerializeAsString()).size();
    Write();
  }

  void SendNewest(const google::protobuf::MessageLite& message) override {
    if (over_) return;
    DropUnsent();
    Send(message);
  }

  size_t backlog() const override { return backlog_; }

  void Finish(const absl::Status& status) override {
    if (std::exchange(over_, true)) return;
    outcome_.emplace(static_cast<grpc::StatusCode>(status.code()), std::string(status.message()));
    Write();
  }

  void Cancel() override {
    over_ = true;
    outcome_.reset();
    DropUnsent();
    context_.TryCancel();
  }

 private:
  void Start() {
    int number = -1;
    const std::string address = context_.peer();
    const Peer* known = absl::SimpleAtoi(absl::StripPrefix(address, "fd:"), &number)
                            ? server_.listener->Find(number)
                            : nullptr;
    if (known == nullptr || over_) return Cancel();
    peer = *known;
    admin = server_.host->IsAdmin(peer);
    const auto& methods = server_.host->router().methods();
    const auto method = methods.find(context_.method());
    if (method == methods.end()) {
      return Finish(absl::UnimplementedError("the daemon has no such method: is it older?"));
    }
    listens_ = method->second.listens;
    method->second.start(shared_from_this());
    Read();
  }

  void Read() {
    if (over_) return;
    stream_.Read(&incoming_, Then([self = shared_from_this()](bool ok) { self->Handle(ok); }));
  }

  void Handle(bool ok) {
    if (over_) return;
    grpc::Slice bytes;
    if (!ok || !incoming_.DumpToSingleSlice(&bytes).ok()) {
      Finish(listens_ ? absl::OkStatus() : absl::InvalidArgumentError("no request"));
      return End();
    }
    incoming_.Clear();
    on_message(std::string(bytes.begin(), bytes.end()));
    if (listens_) Read();
  }

  void Write() {
    if (writing_ || (unsent_.empty() && !outcome_)) return;
    writing_ = true;
    if (unsent_.empty())
      return stream_.Finish(*outcome_, Then([self = shared_from_this()](bool) {}));
    const grpc::Slice bytes(unsent_.front());
    unsent_.pop_front();
    stream_.Write(grpc::ByteBuffer(&bytes, 1),
                  Then([self = shared_from_this(), size = bytes.size()](bool ok) {
                    self->backlog_ -= size;
                    self->writing_ = false;
                    ok ? self->Write() : self->Cancel();
                  }));
  }

  void DropUnsent() {
    for (const std::string& bytes : unsent_) backlog_ -= bytes.size();
    unsent_.clear();
  }

  void End() {
    over_ = true;
    if (on_end) std::exchange(on_end, nullptr)();
    on_message = nullptr;
  }

  Server& server_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  grpc::ByteBuffer incoming_;
  bool listens_ = false;
  // Nothing more is heard, or taken to be sent.
  bool over_ = false;
  bool writing_ = false;
  std::deque<std::string> unsent_;
  size_t backlog_ = 0;
  std::optional<grpc::Status> outcome_;
};

}  // namespace

void ServeRpcs(Host& host, Fd socket) {
  Server& server = *new Server;
  server.host = &host;
  server.listener.emplace(host.loop(), std::move(socket), [&server](int connection) {
    grpc::AddInsecureChannelFromFd(server.grpc.get(), connection);
  });

  grpc::ServerBuilder builder;
  builder.RegisterAsyncGenericService(&server.service);
  builder.SetMaxReceiveMessageSize(kLargestMessage);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMostStreamsOnAConnection);
  // Bandwidth probes would wake both sides for nothing, and a stopped tenant answers no ping.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, INT_MAX);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  server.queue = builder.AddCompletionQueue();
  server.grpc = builder.BuildAndStart();
  GrpcCall::Await(server);

  std::thread([&server] {
    void* tag = nullptr;
    bool ok = false;
    while (server.queue->Next(&tag, &ok)) {
      const std::lock_guard lock(server.host->loop().mutex());
      (*std::unique_ptr<Completion>(static_cast<Completion*>(tag)))(ok);
    }
  }).detach();
}

}  // namespace weir
