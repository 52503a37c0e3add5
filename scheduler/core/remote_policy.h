// A policy that decides in another process, as the core sees it: it answers at once with the last
// ranking that it has heard, and asks for a newer one. It has no clock or I/O, so the daemon and
// the simulator both use it. proto/lab/policy.proto has the rules.

#ifndef WEIR_SCHEDULER_CORE_REMOTE_POLICY_H_
#define WEIR_SCHEDULER_CORE_REMOTE_POLICY_H_

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "policies/policy.h"
#include "proto/lab/policy.pb.h"

namespace weir {

class RemotePolicy {
 public:
  // `ask` must not call back.
  RemotePolicy(const proto::Answer::Hello& hello, std::function<void(const proto::Snapshot&)> ask);

  // It refers to this object.
  Policy AsPolicy();
  const std::string& name() const { return name_; }

  // Takes the answer to the oldest open question, and returns the device to reconsider. An answer
  // that makes no sense sets the failure.
  std::string Hear(absl::Time now, const proto::Answer& answer);
  // When the oldest open question was asked.
  absl::Time waiting_since() const;

  // The first cause stays. From then on every decision fails with it.
  void Fail(const std::string& cause);
  const std::string& failure() const { return failure_; }

 private:
  struct Dialogue {
    std::vector<Contender> asked;
    absl::Time asked_at;
    bool waiting = false;
    absl::Time ask_again_at = absl::InfinitePast();
    std::map<uint64_t, Placement> placements;
  };

  Decision Decide(const Snapshot& snapshot);

  const std::string name_;
  const std::function<void(const proto::Snapshot&)> ask_;
  std::map<std::string, Dialogue> devices_;
  // The devices with an open question, oldest first.
  std::deque<std::string> open_;
  std::string failure_;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_CORE_REMOTE_POLICY_H_
