#include "policies/policy.h"

#include <cmath>

#include "absl/strings/str_cat.h"

namespace weir {

std::string FaultOf(std::span<const Placement> placements, size_t jobs) {
  if (placements.size() != jobs) {
    return absl::StrCat("it placed ", placements.size(), " of ", jobs, " jobs");
  }
  for (const auto& [rank, weight] : placements) {
    if (std::isnan(rank)) return "it gave a rank that is not a number";
    if (!(weight >= Placement::kLeastWeight && weight <= Placement::kMostWeight)) {
      return absl::StrCat("it gave the weight ", weight);
    }
  }
  return "";
}

}  // namespace weir
