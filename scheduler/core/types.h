// What goes into the core and what comes out. Report and Grant mirror proto/tenant.proto.

#ifndef WEIR_SCHEDULER_CORE_TYPES_H_
#define WEIR_SCHEDULER_CORE_TYPES_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "policies/terms.h"

namespace weir {

// Chosen by the core's caller. Never zero, and never used twice.
using TenantId = uint64_t;

struct Report {
  bool busy = false;
  uint64_t quiet = 0;
  bool can_slice = false;
  bool can_freeze = false;
};

// As constructed it is the neutral grant: the tenant runs as if weir were absent.
struct Grant {
  uint64_t serial = 0;
  bool hold = false;
  bool freeze = false;
  bool confirm = false;
  bool prompt = false;
  absl::Duration batch;
  absl::Duration slice;
  absl::Duration lease;

  bool operator==(const Grant&) const = default;
};

struct Delivery {
  TenantId tenant = 0;
  Grant grant;
};

enum class Reason { kNone, kOperator, kBehind, kTurn };

struct Standing {
  enum class State { kIdle, kRunning, kHeld };
  State state = State::kIdle;
  Reason reason = Reason::kNone;
  TenantId behind = 0;
  Grant grant;
  // It has confirmed its hold.
  bool quiet = false;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_CORE_TYPES_H_
