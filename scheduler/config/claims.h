// Terms as people type them, on a command line, in a variable or in a file.

#ifndef WEIR_SCHEDULER_CONFIG_CLAIMS_H_
#define WEIR_SCHEDULER_CONFIG_CLAIMS_H_

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "base/units.h"
#include "policies/terms.h"
#include "proto/claim.h"

namespace weir {

// What a term means. Its flag is --NAME.
struct TermSpec {
  const char* name;
  const char* placeholder;
  const char* help;
  // Null for the class, which only the daemon can look up.
  absl::Status (*apply)(absl::string_view value, Terms& terms);
};

std::span<const TermSpec> TermSpecs();

// `terms` with the claim's values put in. Its class is left to the caller.
absl::StatusOr<Terms> ApplyClaim(const Claim& claim, Terms terms);

// `base` with the values of `over` put in. A new class also brings its own priority.
Claim Overlay(Claim base, const Claim& over);

}  // namespace weir

#endif  // WEIR_SCHEDULER_CONFIG_CLAIMS_H_
