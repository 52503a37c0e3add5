// Jobs that cannot share a device through the driver's slices have it one at a time.
//
// A device has two turns. The top tier has one, which only those of its jobs need that Ranking has
// marked. All lower tiers share the other, since two short slices would spend the device on
// switching. Within a tier the turn goes by weight: each job has a lag, which is how far it is
// behind its peers.

#ifndef WEIR_SCHEDULER_CORE_TURNS_H_
#define WEIR_SCHEDULER_CORE_TURNS_H_

#include "scheduler/core/pass.h"

namespace weir::core {

// One job's standing among its peers on one device.
class TurnAccount {
 private:
  friend class Turns;
  // In seconds for each unit of weight.
  double lag_ = 0;
};

class Turns {
 public:
  // Who holds each turn, or null.
  const JobPart* top() const { return top_; }
  const JobPart* lower() const { return lower_; }
  const JobPart* HolderFor(const JobPart& part) const;

  // The turns that follow these. `top_busy`: the top tier keeps all beneath it from running.
  Turns Next(const Tuning& tuning, Tier top, Tier beneath, bool top_busy) const;
  // Gives the job its tier's turn, out of order.
  void GiveTo(const JobPart& part);
  void Forget(const JobPart& part);

  static void Account(const Tuning& tuning, Tier tier, double elapsed);
  // Asks for a decision when a holder will be far enough ahead of a peer.
  void Project(Pass& pass, const DeviceState& device) const;

  // Null, or the invariant that is broken.
  const char* Check(const DeviceState& device) const;

 private:
  using Wants = bool (*)(const JobPart*);
  static const JobPart* NextHolder(const Tuning& tuning, Tier parts, const JobPart* last,
                                   Wants wants);

  const JobPart* top_ = nullptr;
  const JobPart* lower_ = nullptr;
};

// A job that is busy only on other devices needs no turn on this one.
bool NeedsTurn(const JobPart& part);

}  // namespace weir::core

#endif  // WEIR_SCHEDULER_CORE_TURNS_H_
