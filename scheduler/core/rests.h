// A job that holds the card at its power or heat limit lowers the clock for the tier above it too,
// and the clock recovers more slowly than a request runs. Short rests keep it higher. They are for
// the job that holds a device's lower turn.
//
// A rest is a stop without a freeze, which would disturb the top tier: the job's kernels run to
// their ends, and the rest grows with them.
//
//              a job runs beneath             the device             it has run
//              an active top tier            is throttled            for a stint
//   kNoNeed ----------------------> kWatching ----------> kWorking -------------> kResting
//                                                                  <-------------
//                                                                  it has rested
//
// Each step is undone as soon as its cause is gone.

#ifndef WEIR_SCHEDULER_CORE_RESTS_H_
#define WEIR_SCHEDULER_CORE_RESTS_H_

#include "scheduler/core/pass.h"

namespace weir::core {

class Rests {
 public:
  enum class State { kNoNeed, kWatching, kWorking, kResting };

  State state() const { return state_; }
  bool wants_clock() const { return state_ != State::kNoNeed; }
  bool IsResting(const JobPart& part) const { return state_ == State::kResting && part_ == &part; }

  // Returns whether that is news. It is forgotten once the clock is no longer wanted.
  bool SetThrottled(bool throttled);
  void Forget(const JobPart& part);

  void Account(const Tuning& tuning, double elapsed);
  void Update(const Pass& pass, const DeviceState& device);
  // Asks for a decision when a rest must begin or end.
  void Project(Pass& pass) const;

  // Null, or the invariant that is broken.
  const char* Check() const;

 private:
  bool MayRest(const Pass& pass, const DeviceState& device) const;

  State state_ = State::kNoNeed;
  bool throttled_ = false;
  // Who is working or resting.
  const JobPart* part_ = nullptr;
  // The time that it must still rest.
  double owed_ = 0;
  absl::Time not_before_ = absl::InfinitePast();
};

}  // namespace weir::core

#endif  // WEIR_SCHEDULER_CORE_RESTS_H_
