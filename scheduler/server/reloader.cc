#include "scheduler/server/reloader.h"

#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "scheduler/server/systemd.h"

namespace weir {

Reloader::Reloader(Node& node, Load load) : node_(node), load_(std::move(load)) {
  node_.router().ServerStream<proto::ReloadRequest>(
      "/weir.proto.Control/Reload", [this](const std::shared_ptr<Call>& call, const auto&) {
        call->admin ? Reload(call) : call->Finish(node_.access().NeedsAdmin("reloading"));
      });
}

void Reloader::Reload(std::shared_ptr<Call> call) {
  waiting_.push_back(std::move(call));
  if (!std::exchange(working_, true)) std::thread(&Reloader::Work, this).detach();
}

void Reloader::Work() {
  std::unique_lock lock(node_.loop().mutex());
  while (!waiting_.empty()) {
    const std::vector<std::shared_ptr<Call>> calls = std::exchange(waiting_, {});
    TellSystemd(absl::StrCat("RELOADING=1\nMONOTONIC_USEC=", absl::ToUnixMicros(MonotonicNow())));
    lock.unlock();
    absl::StatusOr<Config> config = load_();
    lock.lock();
    const absl::Status status = Apply(std::move(config));
    for (const std::shared_ptr<Call>& call : calls) {
      if (call == nullptr) continue;
      status.ok() ? Router::Answer<proto::Done>(*call, proto::Done()) : call->Finish(status);
    }
  }
  working_ = false;
}

absl::Status Reloader::Apply(absl::StatusOr<Config> config) {
  const bool good = config.ok();
  const std::string outcome =
      good ? "reloaded the config"
           : absl::StrCat(config.status().message(), "; the old config stays in force");
  good ? node_.Configure(*std::move(config)) : node_.NoteFailedReload(outcome);
  Say(outcome);
  TellSystemd("READY=1\nSTATUS=" + Printable(outcome));
  return good ? absl::OkStatus() : absl::InvalidArgumentError(outcome);
}

}  // namespace weir
