// The node at one moment, as `weir status` and `weir top` show it.

#ifndef WEIR_SCHEDULER_OBSERVE_PICTURE_H_
#define WEIR_SCHEDULER_OBSERVE_PICTURE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/control.pb.h"
#include "proto/observe/observe.pb.h"

namespace weir::observe {

struct Picture {
  proto::NodeStatus node;
  // One for each tenant.
  std::vector<proto::Usage> usage;
  proto::Outsiders outsiders;
};

absl::StatusOr<Picture> TakePicture(bool exact);

// `weir status`. With `exact` it first waits until the rates cover only exact time.
absl::Status ShowStatus(bool json, bool exact);

}  // namespace weir::observe

#endif  // WEIR_SCHEDULER_OBSERVE_PICTURE_H_
