#include "scheduler/server/rpc.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <grpcpp/alarm.h>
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
#include "proto/codec.h"
#include "scheduler/server/listener.h"

namespace weir {
namespace {

// Room for a grant or two, whatever else its user has left unread.
constexpr size_t kSmallBacklog = 1 << 10;
constexpr size_t kLongestError = 2 << 10;

// A completion queue's tag. It owns what it captures, so a call lives while an operation is out.
using Completion = std::function<void(bool ok)>;
void* Then(Completion completion) { return new Completion(std::move(completion)); }

struct Server {
  const Router* router = nullptr;
  Node* node = nullptr;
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
    const bool stuck =
        backlog_ > Quotas::kMostUnsentBytes ||
        (backlog_ + message.ByteSizeLong() > kSmallBacklog &&
         !quotas().MayTake(MonotonicNow(), peer.uid, admin, Quotas::kUnsentBytes).ok());
    if (stuck) return Cancel();
    AddBacklog(std::ssize(unsent_.emplace_back(message.SerializeAsString())));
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
    outcome_.emplace(static_cast<grpc::StatusCode>(status.code()),
                     std::string(status.message().substr(0, kLongestError)));
    Write();
  }

  void Cancel() override {
    over_ = true;
    outcome_.reset();
    DropUnsent();
    context_.TryCancel();
  }

 private:
  Quotas& quotas() { return server_.node->quotas; }

  absl::Status Spend(Quotas::Rate rate, double amount) {
    return admin ? absl::OkStatus() : quotas().Spend(MonotonicNow(), peer.uid, rate, amount);
  }

  void AddBacklog(int64_t bytes) {
    backlog_ += bytes;
    quotas().Take(peer.uid, Quotas::kUnsentBytes, bytes);
  }

  void Start() {
    int number = -1;
    const std::string address = context_.peer();
    if (absl::SimpleAtoi(absl::StripPrefix(address, "fd:"), &number)) {
      connection_ = server_.listener->Find(number);
    }
    if (connection_ == nullptr) return Cancel();
    // gRPC may tell of a call's end before its start.
    if (over_) return End();
    peer = connection_->peer;
    admin = server_.node->access.IsAdmin(peer);
    if (const absl::Status status = Spend(Quotas::kCalls, 1); !status.ok()) return Finish(status);
    const auto& methods = server_.router->methods();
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
    // Two budgets, so that a user who polls too hard does not lose their running tenants.
    const Quotas::Rate time = std::exchange(heard_, true) ? Quotas::kReportTime : Quotas::kCallTime;
    if (const absl::Status status = Spend(time, 0); !status.ok()) {
      Finish(status);
      return End();
    }
    const absl::Duration before = admin ? absl::ZeroDuration() : ThreadTime();
    on_message(std::string(bytes.begin(), bytes.end()));
    if (!admin) Spend(time, absl::ToDoubleSeconds(ThreadTime() - before)).IgnoreError();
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
                  Then([self = shared_from_this(), size = std::ssize(bytes)](bool ok) {
                    self->AddBacklog(-size);
                    self->writing_ = false;
                    ok ? self->Write() : self->Cancel();
                  }));
  }

  void DropUnsent() {
    for (const std::string& bytes : unsent_) AddBacklog(-std::ssize(bytes));
    unsent_.clear();
  }

  void End() {
    over_ = true;
    if (connection_) server_.listener->CallEnded(*std::exchange(connection_, nullptr));
    if (on_end) std::exchange(on_end, nullptr)();
    on_message = nullptr;
  }

  Server& server_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  grpc::ByteBuffer incoming_;
  std::shared_ptr<Listener::Connection> connection_;
  bool listens_ = false;
  bool heard_ = false;
  // Nothing more is heard, or taken to be sent.
  bool over_ = false;
  bool writing_ = false;
  std::deque<std::string> unsent_;
  size_t backlog_ = 0;
  std::optional<grpc::Status> outcome_;
};

}  // namespace

PostToRpcThread ServeRpcs(const Router& router, Node& node, Fd socket) {
  // Any client could fill the log through these. Quotas logs what is refused, at a bounded rate.
  gpr_set_log_function([](gpr_log_func_args*) {});
  google::protobuf::SetLogHandler(nullptr);

  Server& server = *new Server;
  server.router = &router;
  server.node = &node;
  server.listener.emplace(
      node.loop, std::move(socket), node.access, node.quotas,
      [&server](int connection) { grpc::AddInsecureChannelFromFd(server.grpc.get(), connection); });

  grpc::ServerBuilder builder;
  builder.RegisterAsyncGenericService(&server.service);
  builder.SetMaxReceiveMessageSize(kLargestMessage);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMostCallsOnAConnection);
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
      const MutexLock lock(scheduling_mutex);
      (*std::unique_ptr<Completion>(static_cast<Completion*>(tag)))(ok);
    }
  }).detach();
  return [&server](const std::function<void()>& function) {
    const auto alarm = std::make_shared<grpc::Alarm>();
    alarm->Set(server.queue.get(), gpr_now(GPR_CLOCK_MONOTONIC),
               Then([alarm, function](bool) { function(); }));
  };
}

}  // namespace weir
