// Terms as people type them, on a command line, in a variable or in a file.

#ifndef WEIR_SCHEDULER_BASE_CLAIM_H_
#define WEIR_SCHEDULER_BASE_CLAIM_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "policies/terms.h"

namespace weir {

// A term's name to its value, as typed. Nothing in it has been checked.
using Claim = std::map<std::string, std::string>;

// The one definition of a term. Its flag is --NAME and its variable WEIR_NAME.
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

// Each accepts any letter case, and spaces around the number and its unit.
// "30%" or "0.3", from 0 to 1.
absl::StatusOr<double> ParseFraction(absl::string_view text);
// "20ms", "1.5 s", "500us". The unit is required.
absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text);
// "8GiB", "8G" and "8Gi" are powers of 1024, and "8GB" of 1000. A bare number is bytes.
absl::StatusOr<uint64_t> ParseBytes(absl::string_view text);

}  // namespace weir

#endif  // WEIR_SCHEDULER_BASE_CLAIM_H_
