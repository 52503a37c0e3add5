// The floor: the part of a device that a tier still gets while higher ones would starve it.
//
// A starving tier runs up a credit. Once that has grown to a lump, the job of the tier that has
// waited longest is paid: it runs ahead of the tiers that starved it. One job is paid at a time.
//
//            its tier is owed a lump
//   kNone ---------------------------> kDue, or kOverdue if it is owed several
//         <---------------------------
//           paid, or the offer has ended

#ifndef WEIR_SCHEDULER_CORE_FLOORS_H_
#define WEIR_SCHEDULER_CORE_FLOORS_H_

#include "scheduler/core/pass.h"

namespace weir::core {

// What one job is owed on one device, and what it leaves to others there. The credit is its tier's,
// but is kept with the jobs, since a policy may regroup them.
class FloorAccount {
 private:
  friend class FloorPayment;
  friend class Floors;

  double owed_ = 0;
  // The time that neither its tier nor those above wanted, and whether that covers the floors
  // beneath it.
  MovingAverage left_free_;
  bool leaves_enough_ = false;
};

// The paying of a floor to one job, on all of its devices.
class FloorPayment {
 public:
  enum class State { kNone, kDue, kOverdue };

  explicit FloorPayment(absl::Time now) : served_at_(now) {}

  State state() const { return state_; }
  bool is_paid() const { return state_ != State::kNone; }

  // Whether `higher` keeps its place ahead of `paid`, since it is not what starves it.
  static bool Spares(const JobPart& higher, const JobPart& paid);

 private:
  friend class Floors;

  State state_ = State::kNone;
  // The running time still to come, and when the offer ends.
  double left_ = 0;
  absl::Time ends_at_;
  // When the job last had work, and had been released for long enough to do some.
  absl::Time served_at_;
};

// The rules that move both.
class Floors {
 public:
  static void Account(const Tuning& tuning, absl::Time now, DeviceState& device, double elapsed);
  // Ends a payment that is over, and begins the next.
  static void Update(Pass& pass);
  // Asks for a decision when a payment will be complete. A floor falls due slowly enough to be
  // noticed at a lease's renewal, and needs no timer for that.
  static void Project(Pass& pass);

  // Null, or the invariant that is broken.
  static const char* Check(const DeviceState& device);

 private:
  static void AccountPayment(const Tuning& tuning, absl::Time now, JobPart& part, double elapsed);
  static void AccountTier(const Tuning& tuning, absl::Time now, Tier tier, double floor,
                          double elapsed);
  static Job* LongestStarved(Tier tier);
};

}  // namespace weir::core

#endif  // WEIR_SCHEDULER_CORE_FLOORS_H_
