// The link library: a tenant's gRPC stream and nothing else. It starts one thread, which serves the
// completion queue of every stream in the process and inherits its starter's descriptor table.

#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/support/channel_arguments.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "interposer/hook/guest.h"
#include "interposer/link/abi.h"
#include "proto/tenant.grpc.pb.h"

namespace weir::link {
namespace {

template <class Message>
void AddTerms(const Terms& terms, Message& out) {
  for (const auto& [name, value] : terms) {
    proto::Term& term = *out.add_terms();
    term.set_name(name);
    term.set_value(value);
  }
}

proto::TenantMessage Encode(const Hello& hello) {
  proto::TenantMessage message;
  proto::Hello& out = *message.mutable_hello();
  out.set_device_id(hello.device_id);
  out.set_device_name(hello.device_name);
  out.set_name(hello.name);
  out.set_job(hello.job);
  AddTerms(hello.terms, out);
  return message;
}

proto::TenantMessage Encode(const Report& report) {
  proto::TenantMessage message;
  proto::Report& out = *message.mutable_report();
  out.set_busy(report.busy);
  out.set_quiet(report.quiet);
  out.set_launches(report.launches);
  out.set_commands(report.commands);
  out.set_memory_bytes(report.memory_bytes);
  if (report.request != 0) {
    out.mutable_request()->set_serial(report.request);
    if (report.remaining_us) out.mutable_request()->set_remaining_us(*report.remaining_us);
  }
  proto::Abilities& abilities = *out.mutable_abilities();
  abilities.set_slice(report.abilities.slice);
  abilities.set_freeze(report.abilities.freeze);
  abilities.set_note(report.abilities.note);
  for (const std::string& call : report.abilities.unknown_calls) abilities.add_unknown_calls(call);
  return message;
}

Grant Decode(const proto::Grant& grant) {
  return {.serial = grant.serial(),
          .hold = grant.hold(),
          .freeze = grant.freeze(),
          .confirm = grant.confirm(),
          .confirm_lazily = grant.confirm_lazily(),
          .prompt = grant.prompt(),
          .batch_us = grant.batch_us(),
          .slice_us = grant.slice_us(),
          .lease_ms = grant.lease_ms(),
          .memory_bytes = grant.memory_bytes()};
}

// Lives while its owner or an operation in the completion queue refers to it.
class Stream final : public Channel {
 public:
  // A completion queue's tag.
  struct Operation {
    Stream* stream;
    void (Stream::*done)(bool ok);
  };

  Stream(int socket, const Hello& hello, Listener* listener, grpc::CompletionQueue* queue)
      : listener_(listener), hello_(Encode(hello)) {
    grpc::ChannelArguments arguments;
    // Bandwidth probes would wake both sides for nothing.
    arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    arguments.SetInt(GRPC_ARG_MINIMAL_STACK, 1);
    stub_ = proto::Scheduler::NewStub(
        grpc::CreateCustomInsecureChannelFromFd("weir", socket, arguments));
    call_ = stub_->PrepareAsyncAttend(&context_, queue);
    const std::lock_guard lock(mutex_);
    call_->StartCall(Begin(started_));
  }

  void Send(const Report& report) override {
    const std::lock_guard lock(mutex_);
    unsent_report_ = Encode(report);
    WriteNext();
  }

  void Reclaim(const Terms& terms) override {
    const std::lock_guard lock(mutex_);
    AddTerms(terms, *unsent_claim_.emplace().mutable_reclaim());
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
    const std::lock_guard lock(mutex_);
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
    const std::lock_guard lock(mutex_);
    writable_ = ok;
    WriteNext();
  }

  void WriteNext() {
    auto& unsent = unsent_claim_ ? unsent_claim_ : unsent_report_;
    if (!writable_ || !unsent) return;
    writable_ = false;
    call_->Write(*unsent, Begin(written_));
    unsent.reset();
  }

  Listener* const listener_;
  const proto::TenantMessage hello_;
  std::unique_ptr<proto::Scheduler::Stub> stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<proto::TenantMessage, proto::Grant>> call_;
  Operation started_{this, &Stream::OnStarted};
  Operation read_{this, &Stream::OnRead};
  Operation written_{this, &Stream::OnWritten};
  std::atomic<int> references_{1};
  proto::Grant grant_;

  std::mutex mutex_;
  bool writable_ = false;
  std::optional<proto::TenantMessage> unsent_claim_;
  std::optional<proto::TenantMessage> unsent_report_;
};

void Serve(grpc::CompletionQueue& queue) {
  void* tag = nullptr;
  bool ok = false;
  while (queue.Next(&tag, &ok)) Stream::Complete(*static_cast<Stream::Operation*>(tag), ok);
}

}  // namespace

extern "C" Channel* weir_link_attend_2(int socket, const Hello& hello, Listener* listener) {
  static bool serving = false;
  auto& queue = Single<grpc::CompletionQueue>();
  serving = serving || StartThread("weir-link", [&queue] { Serve(queue); });
  return serving ? new Stream(socket, hello, listener, &queue) : nullptr;
}

}  // namespace weir::link
