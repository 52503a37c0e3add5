// The daemon's side of proto/lab/policy.proto. Runs under the scheduling lock.

#include <memory>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/system.h"
#include "scheduler/core/remote_policy.h"
#include "scheduler/server/log.h"
#include "scheduler/server/node/node.h"
#include "scheduler/server/services/services.h"

namespace weir {
namespace {

constexpr absl::Duration kPatience = absl::Milliseconds(500);

class PolicyService {
 public:
  explicit PolicyService(Node& node) : node_(node), watchdog_(node.loop, [this] { Watch(); }) {}

  std::function<void(const proto::Answer&)> Open(const std::shared_ptr<Call>& call) {
    if (!call->admin) {
      call->Finish(absl::PermissionDeniedError(
          "serving a policy needs root, the daemon's user or the group weir"));
      return nullptr;
    }
    const auto session = std::make_shared<Session>();
    session->call = call;
    call->on_end = [this, session] {
      if (session == current_) Replace("its process ended, or closed the stream");
    };
    return [this, session](const proto::Answer& answer) {
      if (!session->remote) return Begin(session, answer);
      if (session != current_) return;
      const std::string device = session->remote->Hear(MonotonicNow(), answer);
      if (!session->remote->failure().empty()) return Replace(session->remote->failure());
      node_.dispatcher.core().Reconsider(device);
      node_.dispatcher.Decide();
    };
  }

 private:
  struct Session {
    std::shared_ptr<Call> call;
    // From its hello on. The core may use it for as long as the session is `current_`.
    std::optional<RemotePolicy> remote;
  };

  void Begin(const std::shared_ptr<Session>& session, const proto::Answer& first) {
    Call& call = *session->call;
    if (!first.has_hello()) {
      return call.Finish(absl::InvalidArgumentError("the first message must have a hello"));
    }
    RemotePolicy& remote =
        session->remote.emplace(first.hello(), [this, &call](const auto& snapshot) {
          call.Send(snapshot);
          watchdog_.WakeBy(MonotonicNow() + kPatience);
        });
    const auto& devices = first.hello().devices();
    node_.policies.Impose(remote.AsPolicy(), {devices.begin(), devices.end()}, [this, session] {
      current_.reset();
      session->call->Finish(absl::AbortedError("an admin chose another policy"));
    });
    current_ = session;
    Log("policy " + remote.name() + " is in force");
  }

  void Watch() {
    if (!current_) return;
    const absl::Time due = current_->remote->waiting_since() + kPatience;
    if (MonotonicNow() < due) return watchdog_.WakeBy(due);
    Replace("it did not answer within " + absl::FormatDuration(kPatience));
  }

  void Replace(const std::string& cause) {
    const std::shared_ptr<Session> session = std::exchange(current_, nullptr);
    const std::string note = "policy " + session->remote->name() + " was replaced: " + cause;
    node_.policies.Withdraw(note);
    session->call->Finish(absl::AbortedError(note));
    Log(note);
  }

  Node& node_;
  Loop::Timer watchdog_;
  std::shared_ptr<Session> current_;
};

}  // namespace

void ServePolicies(Router& router, Node& node) {
  router.Bidirectional<proto::Answer>(
      "/weir.proto.Policies/Serve",
      std::bind_front(&PolicyService::Open, std::make_shared<PolicyService>(node)));
}

}  // namespace weir
