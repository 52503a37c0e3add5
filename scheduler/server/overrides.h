// What operators have ordered, kept in a file beside the socket so that it outlives the daemon.
//
// An order is for a job. It is recorded against each process of the job, and lapses when the last
// of them has ended, so a later job of the same name starts clean.

#ifndef WEIR_SCHEDULER_SERVER_OVERRIDES_H_
#define WEIR_SCHEDULER_SERVER_OVERRIDES_H_

#include <map>
#include <set>
#include <string>

#include "scheduler/base/claim.h"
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

class Overrides {
 public:
  // Reads the file. One that cannot be understood is reported, and set aside.
  explicit Overrides(std::string path);

  // The job's override, which from now on also lasts as long as `process`.
  Override Enter(const std::string& job, const ProcessId& process);
  Override Find(const std::string& job) const;
  // Each of these changes nothing unless the file could be written.
  absl::Status Put(const std::string& job, const Override& order,
                   const std::set<ProcessId>& members);
  absl::Status PutPolicy(const std::string& name);
  // Empty unless an operator has chosen one.
  const std::string& policy() const { return policy_; }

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
  std::string policy_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_OVERRIDES_H_
