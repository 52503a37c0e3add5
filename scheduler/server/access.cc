#include "scheduler/server/access.h"

#include <grp.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace weir {

Access::Access()
    : classes_{{"realtime", {.priority = kRealtimePriority}},
               {"normal", {.priority = kNormalPriority}},
               {"background", {.priority = kBackgroundPriority}}} {
  // Only here, since a look-up may wait on a directory service.
  if (const group* admins = getgrnam("weir")) admin_group_ = admins->gr_gid;
}

bool Access::IsAdmin(const Peer& peer) const {
  return peer.uid == 0 || peer.uid == geteuid() ||
         (admin_group_ && std::ranges::count(peer.groups, *admin_group_) > 0);
}

int Access::HighestPriority(const Peer& peer) const {
  return IsAdmin(peer) ? kHighestPriority : kNormalPriority;
}

absl::StatusOr<Admission> Access::Resolve(const Claim& claim) const {
  const std::string name = claim.contains("class") ? claim.at("class") : "normal";
  const auto found = classes_.find(absl::AsciiStrToLower(absl::StripAsciiWhitespace(name)));
  if (found == classes_.end()) {
    const auto key = [](std::string* out, const auto& entry) { *out += entry.first; };
    return absl::InvalidArgumentError(absl::StrCat("unknown class '", name, "': the classes are ",
                                                   absl::StrJoin(classes_, ", ", key)));
  }
  const absl::StatusOr<Terms> terms = ApplyClaim(claim, found->second);
  if (!terms.ok()) return terms.status();
  return Admission{found->first, *terms};
}

absl::StatusOr<Admission> Access::Admit(const Peer& peer, const Claim& claim) const {
  absl::StatusOr<Admission> admission = Resolve(claim);
  if (!admission.ok()) return admission;
  const auto refuse = [&](const std::string& what) {
    return absl::PermissionDeniedError(
        absl::StrCat("user ", peer.uid, " may not claim ", what,
                     ": more than normal needs root, the daemon's user or the group weir"));
  };
  if (classes_.at(admission->class_name).priority > HighestPriority(peer)) {
    return refuse("class " + admission->class_name);
  }
  if (admission->terms.priority > HighestPriority(peer)) {
    return refuse(absl::StrCat("priority ", admission->terms.priority));
  }
  return admission;
}

}  // namespace weir
