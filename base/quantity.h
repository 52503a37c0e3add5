// Numbers with units, without the error messages of units.h. The interposer can call these too.

#ifndef WEIR_BASE_QUANTITY_H_
#define WEIR_BASE_QUANTITY_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace weir {

struct Quantity {
  // Never negative.
  double number = 0;
  // In lower case.
  std::string unit;
};

std::optional<Quantity> SplitQuantity(absl::string_view text);

// "8GiB", "8G" and "8Gi" are powers of 1024, and "8GB" of 1000. A bare number is bytes, but only
// from 1 MiB: a smaller one was surely meant in another unit.
std::optional<uint64_t> BytesIn(absl::string_view text);

// Scenarios and state files of version 1 may hold a small bare number. This gives it its unit.
std::string WithUnitOfBytes(const std::string& size);

}  // namespace weir

#endif  // WEIR_BASE_QUANTITY_H_
