// The file beside the socket that keeps operators' orders while the daemon restarts. Its format is
// SavedOverrides in proto/control.proto.

#ifndef WEIR_SCHEDULER_SERVER_NODE_STATE_FILE_H_
#define WEIR_SCHEDULER_SERVER_NODE_STATE_FILE_H_

#include <map>
#include <set>
#include <string>
#include "absl/status/status.h"
#include "proto/claim.h"
#include "scheduler/server/peer.h"

namespace weir {

struct Override {
  bool held = false;
  bool held_by_admin = false;
  // Set by the job's owner, and by an admin.
  Claim terms = {};
  Claim admin_terms = {};

  bool operator==(const Override&) const = default;
};

// What `weir policy` chose.
struct PolicyChoice {
  // Empty: nothing.
  std::string name = {};
  // The config's policies at the time.
  std::string instead_of = {};
};

struct SavedState {
  struct Job {
    Override order;
    std::set<ProcessId> members;
  };

  std::map<std::string, Job> jobs = {};
  PolicyChoice policy = {};
};

// Its calls wait for the disk, so never make them under the scheduling lock.
class StateFile {
 public:
  explicit StateFile(std::string path);

  // A file that cannot be understood is reported, and set aside.
  SavedState Read() const;
  absl::Status Write(const SavedState& state) const;

 private:
  const std::string path_;
  std::string boot_id_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_NODE_STATE_FILE_H_
