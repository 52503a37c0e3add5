#include "scheduler/accounts/accounts.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/text.h"

namespace weir::accounts {

std::string LabelValue(const std::string& claimed) {
  // Prometheus takes an empty value for an absent label.
  if (claimed.empty()) return "(none)";
  return std::ranges::all_of(claimed, absl::ascii_isprint) ? claimed : Printable(claimed);
}

std::pair<const std::string, DeviceAccount>& Accounts::OfDevice(absl::Time now,
                                                                const std::string& claimed) {
  std::string id = LabelValue(claimed);
  if (devices.size() >= kMostDevices && !devices.contains(id)) id = kOther;
  auto& device = *devices.try_emplace(id).first;
  device.second.used_at = now;
  return device;
}

Account& Accounts::Of(absl::Time now, const Labels& claimed) {
  Labels labels{OfDevice(now, claimed.device).first, LabelValue(claimed.class_name),
                LabelValue(claimed.name)};
  if (tenants.size() >= kMostNames && !tenants.contains(labels)) labels.name = kOther;
  Account& account = tenants[labels];
  account.used_at = now;
  return account;
}

void Accounts::BeginCensus(absl::Time now) {
  const auto unused = [now](const auto& entry) { return now - entry.second.used_at > kKeptFor; };
  std::erase_if(tenants, unused);
  std::erase_if(devices, unused);
  for (auto& [labels, account] : tenants) account.census = {};
  for (auto& [id, device] : devices) {
    device.policy.clear();
    device.policy_failed = false;
  }
}

}  // namespace weir::accounts
