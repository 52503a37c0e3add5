// Quantities as people type them.

#ifndef WEIR_BASE_UNITS_H_
#define WEIR_BASE_UNITS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace weir {

// The error "expected `what`, not '`text`'".
absl::Status Expected(absl::string_view what, absl::string_view text);

// Each accepts any letter case, and spaces around the number and its unit.
// "30%" or "0.3", from 0 to 1.
absl::StatusOr<double> ParseFraction(absl::string_view text);
// "20ms", "1.5 s", "500us". The unit is required.
absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text);
// As for BytesIn.
absl::StatusOr<uint64_t> ParseBytes(absl::string_view text);

}  // namespace weir

#endif  // WEIR_BASE_UNITS_H_
