#include "cli/flags.h"

#include "absl/strings/str_format.h"
#include "policies/policy.h"
#include "scheduler/config/claims.h"

namespace weir::cli {

std::vector<Flag> WithTerms(std::vector<Flag> flags, Claim& claim) {
  for (const TermSpec& term : TermSpecs()) {
    const auto keep = [&claim, &term](const std::string& value) {
      claim[term.name] = value;
      return value.empty() ? absl::InvalidArgumentError("a value is required") : absl::OkStatus();
    };
    flags.push_back({std::string("--") + term.name, term.placeholder, term.help, keep,
                     Flag::kLastCounts, "Terms"});
  }
  return flags;
}

Flag JsonFlag(bool& json) { return {"--json", nullptr, "Print JSON", &json}; }

Flag ExactFlag(bool& exact) {
  return {"--exact", nullptr,
          "Have all tenants report each burst meanwhile, at a small cost to them", &exact};
}

std::string ListPolicies() {
  std::string list = "Policies:";
  for (const PolicyInfo& policy : BuiltInPolicies()) {
    absl::StrAppendFormat(&list, "\n  %-10s%s", policy.name, policy.summary);
  }
  return list;
}

}  // namespace weir::cli
