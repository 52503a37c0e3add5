// The limit on one job's time on one device. Its budget grows at the rate of its cap, and shrinks
// as it runs.
//
//               the budget is spent
//   kWithin --------------------------> kOver
//           <--------------------------
//             enough is saved for a run

#ifndef WEIR_SCHEDULER_CORE_CAP_H_
#define WEIR_SCHEDULER_CORE_CAP_H_

#include "scheduler/core/pass.h"

namespace weir::core {

class Cap {
 public:
  enum class State { kUncapped, kWithin, kOver };

  // The job starts with a whole budget.
  explicit Cap(const Tuning& tuning) : budget_(absl::ToDoubleSeconds(tuning.cap_period)) {}

  State state() const { return state_; }
  bool limits() const { return state_ != State::kUncapped; }

  void Account(double elapsed, double served);
  // `fraction` is the cap of the job's terms.
  void Update(const Tuning& tuning, double fraction);
  // Asks for a decision when, at this share of the device, the state will change.
  void Project(Pass& pass, double share) const;

  // Null, or the invariant that is broken.
  const char* Check(const Tuning& tuning) const;

 private:
  double MostBudget(const Tuning& tuning) const;
  double ResumingBudget(const Tuning& tuning) const;

  State state_ = State::kUncapped;
  double fraction_ = 1;
  // Negative after an overrun.
  double budget_;
};

}  // namespace weir::core

#endif  // WEIR_SCHEDULER_CORE_CAP_H_
