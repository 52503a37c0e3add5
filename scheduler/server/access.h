// The classes, and who may claim and change what.

#ifndef WEIR_SCHEDULER_SERVER_ACCESS_H_
#define WEIR_SCHEDULER_SERVER_ACCESS_H_

#include <map>
#include <optional>
#include <string>

#include "scheduler/base/claim.h"
#include "scheduler/server/peer.h"

namespace weir {

// A claim that has been checked.
struct Admission {
  std::string class_name;
  Terms terms;
};

class Access {
 public:
  Access();

  // Root, the daemon's own user, or a member of the group `weir`.
  bool IsAdmin(const Peer& peer) const;
  int HighestPriority(const Peer& peer) const;

  // The terms that a claim stands for, whoever makes it. An empty claim never fails.
  absl::StatusOr<Admission> Resolve(const Claim& claim) const;
  // The same, if `peer` may claim them.
  absl::StatusOr<Admission> Admit(const Peer& peer, const Claim& claim) const;

 private:
  std::map<std::string, Terms> classes_;
  std::optional<gid_t> admin_group_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_ACCESS_H_
