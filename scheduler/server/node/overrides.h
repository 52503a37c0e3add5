// What operators have ordered. It is kept in the state file, so that it outlives the daemon.
//
// An order is for a job. It is recorded against each process of the job, and lapses when the last
// of them has ended, so a later job of the same name starts clean.

#ifndef WEIR_SCHEDULER_SERVER_NODE_OVERRIDES_H_
#define WEIR_SCHEDULER_SERVER_NODE_OVERRIDES_H_

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>
#include "base/worker.h"
#include "scheduler/server/loop.h"
#include "scheduler/server/node/state_file.h"

namespace weir {

class Overrides {
 public:
  // Called on a thread of its own, without the scheduling lock.
  using Writer = std::function<absl::Status(const SavedState&)>;
  // Called under the scheduling lock, once a change has been written, or has been undone because it
  // could not be. Either way it should now put what it finds here in force.
  using Saved = std::function<void(const absl::Status&)>;

  Overrides(SavedState state, Writer write);

  Override Find(const std::string& job) const;
  // The job under which an admin has given orders about this process, which it therefore cannot
  // leave by joining under another name.
  std::optional<std::string> BoundJob(const ProcessId& process) const;
  // How many jobs whose key starts so have an override that has not lapsed.
  int Count(const std::string& prefix) const;
  const PolicyChoice& policy() const { return state_.policy; }

  // The job's override, if it has one, from now on also lasts as long as `process`.
  void Enter(const std::string& job, const ProcessId& process);
  void Put(const std::string& job, const Override& order, const std::set<ProcessId>& members,
           Saved saved);
  void PutPolicy(PolicyChoice choice, Saved saved);

  void AwaitWrites() const ABSL_LOCKS_EXCLUDED(scheduling_mutex) { worker_.AwaitIdle(); }

 private:
  void Save(Saved saved);
  void StartWrite();
  void FinishWrite(const absl::Status& status, SavedState written, std::vector<Saved> waiting)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(scheduling_mutex);
  void Undo();

  SavedState state_;
  // What the file holds.
  SavedState on_disk_;
  const Writer write_;
  bool writing_ = false;
  // For changes that came after the current write began.
  std::vector<Saved> unwritten_;
  Worker worker_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_NODE_OVERRIDES_H_
