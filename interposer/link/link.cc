// The link library: a tenant's gRPC stream and nothing else. It starts one thread, which serves the
// completion queue of every stream in the process and inherits its starter's descriptor table.

#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/support/channel_arguments.h>

#include <atomic>
#include <memory>
#include <optional>

#include "base/mutex.h"
#include "interposer/hook/guest.h"
#include "interposer/link/abi.h"
#include "proto/codec.h"
#include "proto/tenant.grpc.pb.h"

namespace weir::link {
namespace {

// Lives while its owner or an operation in the completion queue refers to it.
class Stream final : public Channel {
 public:
  // A completion queue's tag.
  struct Operation {
    Stream* stream;
    void (Stream::*done)(bool ok);
  };

  Stream(int socket, const Hello& hello, Listener* listener, grpc::CompletionQueue* queue)
      : listener_(listener) {
    *hello_.mutable_hello() = Encode(hello);
    grpc::ChannelArguments arguments;
    // Bandwidth probes would wake both sides for nothing.
    arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    arguments.SetInt(GRPC_ARG_MINIMAL_STACK, 1);
    stub_ = proto::Scheduler::NewStub(
        grpc::CreateCustomInsecureChannelFromFd("weir", socket, arguments));
    call_ = stub_->PrepareAsyncAttend(&context_, queue);
    const MutexLock lock(mutex_);
    call_->StartCall(Begin(started_));
  }

  void Send(const Report& report) override {
    const MutexLock lock(mutex_);
    *unsent_report_.emplace().mutable_report() = Encode(report);
    WriteNext();
  }

  void Reclaim(const Claim& terms) override {
    const MutexLock lock(mutex_);
    *unsent_claim_.emplace().mutable_reclaim()->mutable_terms() = Encode(terms);
    WriteNext();
  }

  void Drop() override { Unref(); }

  static void Complete(const Operation& operation, bool ok) {
    Stream* stream = operation.stream;
    (stream->*operation.done)(ok);
    stream->Unref();
  }

 private:
  Operation* Begin(Operation& operation) {
    ++references_;
    return &operation;
  }

  void Unref() {
    if (--references_ == 0) delete this;
  }

  void OnStarted(bool ok) {
    if (!ok) return OnRead(false);
    const MutexLock lock(mutex_);
    call_->Write(hello_, Begin(written_));
    call_->Read(&grant_, Begin(read_));
  }

  void OnRead(bool ok) {
    if (ok) {
      listener_->OnGrant(Decode(grant_));
      call_->Read(&grant_, Begin(read_));
      return;
    }
    context_.TryCancel();
    listener_->OnLost();
  }

  void OnWritten(bool ok) {
    const MutexLock lock(mutex_);
    writable_ = ok;
    WriteNext();
  }

  void WriteNext() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    auto& unsent = unsent_claim_ ? unsent_claim_ : unsent_report_;
    if (!writable_ || !unsent) return;
    writable_ = false;
    call_->Write(*unsent, Begin(written_));
    unsent.reset();
  }

  Listener* const listener_;
  proto::TenantMessage hello_;
  std::unique_ptr<proto::Scheduler::Stub> stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<proto::TenantMessage, proto::Grant>> call_;
  Operation started_{this, &Stream::OnStarted};
  Operation read_{this, &Stream::OnRead};
  Operation written_{this, &Stream::OnWritten};
  std::atomic<int> references_{1};
  proto::Grant grant_;

  Mutex mutex_;
  bool writable_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<proto::TenantMessage> unsent_claim_ ABSL_GUARDED_BY(mutex_);
  std::optional<proto::TenantMessage> unsent_report_ ABSL_GUARDED_BY(mutex_);
};

void Serve(grpc::CompletionQueue& queue) {
  void* tag = nullptr;
  bool ok = false;
  while (queue.Next(&tag, &ok)) Stream::Complete(*static_cast<Stream::Operation*>(tag), ok);
}

}  // namespace

extern "C" Channel* weir_link_attend_3(int socket, const Hello& hello, Listener* listener) {
  static bool serving = false;
  auto& queue = Single<grpc::CompletionQueue>();
  serving = serving || StartThread("weir-link", [&queue] { Serve(queue); });
  return serving ? new Stream(socket, hello, listener, &queue) : nullptr;
}

}  // namespace weir::link
