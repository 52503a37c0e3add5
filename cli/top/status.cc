#include "cli/top/status.h"

#include <unistd.h>

#include <cstdio>
#include <nlohmann/json.hpp>

#include "absl/time/clock.h"
#include "cli/top/unmanaged.h"
#include "cli/top/view.h"
#include "proto/client.h"
#include "proto/json.h"
#include "scheduler/accounts/meter.h"

namespace weir::cli {
namespace {

void PrintJson(const NodeSnapshot& snapshot) {
  const auto convert = [](const auto& message) {
    return nlohmann::ordered_json::parse(ToJson(message));
  };
  nlohmann::ordered_json node = convert(snapshot.node);
  for (size_t index = 0; index < snapshot.usage.size(); ++index) {
    node["tenants"][index].update(convert(snapshot.usage[index]));
  }
  node.update(convert(snapshot.outsiders));
  std::puts(node.dump(2, ' ', /*ensure_ascii=*/true).c_str());
}

void PrintText(const NodeSnapshot& snapshot) {
  const int columns = TerminalColumns(STDOUT_FILENO);
  const auto paint = Palette::For(STDOUT_FILENO);
  for (const Line& line : Render(snapshot, columns > 0 ? columns : kAnyWidth)) {
    std::string text;
    for (const Span& span : line) text += span.ink ? paint(*span.ink, span.text) : span.text;
    std::puts(text.c_str());
  }
}

}  // namespace

absl::StatusOr<NodeSnapshot> TakeSnapshot(bool exact) {
  proto::LookRequest request;
  request.set_exact(exact);
  proto::LookReply reply;
  if (absl::Status status = CallDaemon("/weir.proto.Observe/Look", request, reply); !status.ok()) {
    return status;
  }
  NodeSnapshot snapshot;
  if (!snapshot.node.ParseFromString(reply.status()) ||
      snapshot.node.tenants_size() != reply.usage_size()) {
    return absl::DataLossError("the daemon's answer is malformed");
  }
  snapshot.usage.assign(reply.usage().begin(), reply.usage().end());
  snapshot.outsiders = FindUnmanaged(snapshot.node);
  return snapshot;
}

absl::Status ShowStatus(bool json, bool exact) {
  UseUtf8();
  absl::StatusOr<NodeSnapshot> snapshot = TakeSnapshot(exact);
  for (size_t second = 0; exact && snapshot.ok() && second <= accounts::Meter::kWindow; ++second) {
    absl::SleepFor(absl::Milliseconds(1020));
    snapshot = TakeSnapshot(exact);
  }
  if (snapshot.ok()) (json ? PrintJson : PrintText)(*snapshot);
  return snapshot.status();
}

}  // namespace weir::cli
