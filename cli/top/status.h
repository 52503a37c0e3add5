// The node at one moment, as `weir status` and `weir top` show it.

#ifndef WEIR_CLI_TOP_STATUS_H_
#define WEIR_CLI_TOP_STATUS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/control.pb.h"
#include "proto/observe/observe.pb.h"

namespace weir::cli {

struct NodeSnapshot {
  proto::NodeStatus node;
  // One for each tenant.
  std::vector<proto::Usage> usage;
  proto::Outsiders outsiders;
};

absl::StatusOr<NodeSnapshot> TakeSnapshot(bool exact);

// `weir status`. With `exact` it first waits until the rates cover only exact time.
absl::Status ShowStatus(bool json, bool exact);

}  // namespace weir::cli

#endif  // WEIR_CLI_TOP_STATUS_H_
