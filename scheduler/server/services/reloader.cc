#include "scheduler/server/services/reloader.h"

#include <utility>
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "scheduler/server/systemd.h"

namespace weir {

Reloader::Reloader(Router& router, Node& node, Load load) : node_(&node), load_(std::move(load)) {
  router.ServerStream<proto::ReloadRequest>(
      "/weir.proto.Control/Reload", [this](const std::shared_ptr<Call>& call, const auto&) {
        scheduling_mutex.AssertHeld();
        call->admin ? Reload(call) : call->Finish(node_->access.NeedsAdmin("reloading"));
      });
}

void Reloader::Reload(std::shared_ptr<Call> call) {
  if (waiting_.empty()) worker_.Post([this] { Work(); });
  waiting_.push_back(std::move(call));
}

void Reloader::Work() {
  scheduling_mutex.Lock();
  std::vector<std::shared_ptr<Call>> calls = std::exchange(waiting_, {});
  scheduling_mutex.Unlock();

  TellSystemd(absl::StrCat("RELOADING=1\nMONOTONIC_USEC=", absl::ToUnixMicros(MonotonicNow())));
  absl::StatusOr<Config> config = load_();
  const bool good = config.ok();
  const std::string outcome =
      good ? "reloaded the config"
           : absl::StrCat(config.status().message(), "; the old config stays in force");
  {
    const MutexLock lock(scheduling_mutex);
    if (good) {
      node_->Configure(*std::move(config));
    } else {
      ++node_->failed_reloads;
      node_->reload_failure = outcome;
    }
  }
  Say(outcome);
  TellSystemd("READY=1\nSTATUS=" + Printable(outcome));

  const MutexLock lock(scheduling_mutex);
  for (const std::shared_ptr<Call>& call : std::exchange(calls, {})) {
    if (call == nullptr) continue;
    Router::Acknowledge(*call, good ? absl::OkStatus() : absl::InvalidArgumentError(outcome));
  }
}

}  // namespace weir
