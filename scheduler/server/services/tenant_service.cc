#include <sys/epoll.h>
#include <sys/syscall.h>
#include <memory>
#include <optional>
#include "proto/codec.h"
#include "scheduler/server/services/services.h"

namespace weir {
namespace {

// One tenant's stream. The call's callbacks own it.
class Attendance {
 public:
  Attendance(Node& node, std::shared_ptr<Call> call) : node_(node), call_(std::move(call)) {}

  void Hear(const proto::TenantMessage& message) {
    if (message.has_hello() != (id_ == 0)) {
      call_->Finish(absl::InvalidArgumentError("a Hello must come first, and only once"));
      Leave();
    } else if (message.has_hello()) {
      Join(Decode(message.hello()));
    } else if (message.has_report()) {
      node_.roster.Hear(id_, Decode(message.report()));
    } else if (message.has_reclaim()) {
      node_.roster.Reclaim(id_, Decode(message.reclaim().terms()));
    }
  }

  // The call is over or has been ended, so nothing more is heard.
  void Leave() {
    if (id_ == 0) return;
    death_.reset();
    node_.quotas.Take(call_->peer.uid, Quotas::kTenants, -1);
    node_.roster.Leave(std::exchange(id_, 0));
  }

 private:
  void Join(Hello hello) {
    const Peer& peer = call_->peer;
    const absl::Status room =
        node_.quotas.MayTake(node_.loop.Now(), peer.uid, call_->admin, Quotas::kTenants);
    if (!room.ok()) return call_->Finish(room);
    // Opened first, so that it is of the process that is then found alive.
    Fd pidfd(static_cast<int>(syscall(SYS_pidfd_open, peer.process.pid, 0)));
    if (peer.process.pid != 0 && !IsAlive(peer.process)) {
      return call_->Finish(absl::NotFoundError("the process that connected has ended"));
    }
    // The stream alone would not tell of a death while a forked child keeps the socket open.
    if (pidfd) {
      death_.emplace(node_.loop, std::move(pidfd), EPOLLIN, [this] {
        call_->Cancel();
        Leave();
      });
    }
    node_.quotas.Take(peer.uid, Quotas::kTenants, 1);
    id_ = node_.roster.Join(call_, std::move(hello));
  }

  Node& node_;
  const std::shared_ptr<Call> call_;
  // Zero unless it has joined and not left.
  TenantId id_ = 0;
  std::optional<Loop::Watch> death_;
};

}  // namespace

void ServeTenants(Router& router, Node& node) {
  router.Bidirectional<proto::TenantMessage>(
      "/weir.proto.Scheduler/Attend", [&node](const std::shared_ptr<Call>& call) {
        const auto attendance = std::make_shared<Attendance>(node, call);
        call->on_end = std::bind_front(&Attendance::Leave, attendance);
        return std::bind_front(&Attendance::Hear, attendance);
      });
}

}  // namespace weir
