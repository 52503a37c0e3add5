#include "scheduler/server/node/policy_selector.h"

#include <utility>
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "scheduler/server/log.h"

namespace weir {
namespace {

// Differs for configs that differ in any policy.
std::string PoliciesOf(const Config& config) {
  return absl::StrCat(config.policy, " ",
                      absl::StrJoin(config.device_policies, " ", absl::PairFormatter("=")));
}

}  // namespace

void PolicySelector::ConfigChanged() {
  const PolicyChoice& choice = overrides_.policy();
  if (!choice.name.empty() && choice.instead_of != PoliciesOf(access_.config())) {
    overrides_.PutPolicy({}, [this](const absl::Status& status) {
      if (status.ok()) return;
      Log(std::string(status.message()));
      Apply();
    });
  }
  Apply();
}

void PolicySelector::Choose(const std::string& name, Overrides::Saved saved) {
  const PolicyChoice choice{name, name.empty() ? "" : PoliciesOf(access_.config())};
  overrides_.PutPolicy(choice, [this, saved = std::move(saved)](const absl::Status& status) {
    if (status.ok()) Displace();
    Apply();
    saved(status);
  });
}

void PolicySelector::Impose(Policy policy, std::vector<std::string> devices,
                            std::function<void()> displaced) {
  Displace();
  external_ = {std::move(policy), std::move(devices), std::move(displaced)};
  Apply();
}

void PolicySelector::Withdraw(const std::string& failure) {
  failure_ = failure;
  external_.reset();
  Apply();
}

void PolicySelector::Displace() {
  failure_.clear();
  if (const std::optional<External> old = std::exchange(external_, std::nullopt)) old->displaced();
}

void PolicySelector::Apply() {
  std::optional<Policy> everywhere = FindPolicy(overrides_.policy().name);
  if (external_ && external_->devices.empty()) everywhere = external_->policy;
  std::map<std::string, Policy> by_device;
  if (!everywhere) {
    everywhere = FindPolicy(access_.config().policy);
    for (const auto& [device, name] : access_.config().device_policies) {
      by_device[device] = *FindPolicy(name);
    }
  }
  if (external_) {
    for (const std::string& device : external_->devices) by_device[device] = external_->policy;
  }
  dispatcher_.core().SetPolicy(*std::move(everywhere), std::move(by_device));
  dispatcher_.Decide();
}

}  // namespace weir
