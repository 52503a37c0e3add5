// What operators have ordered, kept in a file beside the socket so that it outlives the daemon.
//
// An order is for a job. It is recorded against each process of the job, and lapses when the last
// of them has ended, so a later job of the same name starts clean.

#ifndef WEIR_SCHEDULER_SERVER_OVERRIDES_H_
#define WEIR_SCHEDULER_SERVER_OVERRIDES_H_

#include <map>
#include <optional>
#include <set>
#include <string>

#include "scheduler/config/claims.h"
#include "scheduler/server/peer.h"

namespace weir {

struct Override {
  bool held = false;
  bool held_by_admin = false;
  // Set by the job's owner, and by an admin.
  Claim terms;
  Claim admin_terms;

  bool operator==(const Override&) const = default;
};

// What `weir policy` chose.
struct PolicyChoice {
  // Empty: nothing.
  std::string name;
  // The config's policies at the time.
  std::string instead_of;
};

class Overrides {
 public:
  // Reads the file. One that cannot be understood is reported, and set aside.
  explicit Overrides(std::string path);

  // The job's override, which from now on also lasts as long as `process`.
  Override Enter(const std::string& job, const ProcessId& process);
  Override Find(const std::string& job) const;
  // The job under which an admin has given orders about this process, which it therefore cannot
  // leave by joining under another name.
  std::optional<std::string> BoundJob(const ProcessId& process) const;
  // How many jobs whose key starts so have an override that has not lapsed.
  int Count(const std::string& prefix) const;
  // Each of these changes nothing unless the file could be written.
  absl::Status Put(const std::string& job, const Override& order,
                   const std::set<ProcessId>& members);
  absl::Status PutPolicy(PolicyChoice choice);
  const PolicyChoice& policy() const { return policy_; }

 private:
  struct Entry {
    Override order;
    std::set<ProcessId> members;
  };

  absl::Status Load();
  absl::Status Save();

  std::string path_;
  std::string boot_id_;
  std::map<std::string, Entry> jobs_;
  PolicyChoice policy_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_OVERRIDES_H_
