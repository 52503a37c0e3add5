#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "policies/policy.h"

namespace weir {

// A policy is one file that defines its function, and one row here.
#define WEIR_POLICIES(ROW)                                                         \
  ROW(Priority, "priority", "Strict tiers, and weights within a tier", false)      \
  ROW(Fair, "fair", "Device time by weight; priorities are ignored", false)        \
  ROW(Edf, "edf", "Earliest deadline first; edf:K runs K at a time", true)         \
  ROW(Laxity, "laxity", "All share alike until a request's slack runs out", false) \
  ROW(Mlfq, "mlfq", "Short bursts win, with no terms to set", false)               \
  ROW(Nice, "nice", "Priority follows each process's nice value", false)           \
  ROW(None, "none", "The driver's own sharing; caps and holds still apply", false)

namespace policies {
#define WEIR_DECLARE(function, name, summary, takes_parameter) \
  Decision function(const Snapshot& snapshot, int parameter);
WEIR_POLICIES(WEIR_DECLARE)
}  // namespace policies

std::span<const PolicyInfo> BuiltInPolicies() {
#define WEIR_LIST(function, name, summary, takes_parameter) \
  {name, summary, policies::function, takes_parameter},
  static constexpr PolicyInfo kPolicies[] = {WEIR_POLICIES(WEIR_LIST)};
  return kPolicies;
}

std::optional<Policy> FindPolicy(std::string_view name) {
  const std::string spelled = absl::AsciiStrToLower(absl::StripAsciiWhitespace(std::string(name)));
  const size_t colon = spelled.find(':');
  const auto policies = BuiltInPolicies();
  const auto info = std::ranges::find(policies, spelled.substr(0, colon), &PolicyInfo::name);
  if (info == policies.end()) return {};
  int parameter = 1;
  if (colon != std::string::npos &&
      !(info->takes_parameter && absl::SimpleAtoi(spelled.substr(colon + 1), &parameter) &&
        parameter > 0)) {
    return {};
  }
  return Policy{spelled, [decide = info->decide, parameter](const Snapshot& snapshot) {
                  return decide(snapshot, parameter);
                }};
}

Policy DefaultPolicy() { return *FindPolicy(BuiltInPolicies().front().name); }

}  // namespace weir
