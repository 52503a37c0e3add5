// A model of a GPU and its driver. One context runs at a time, until it has nothing to run or its
// time slice ends while another has; the next then follows in a ring, at the cost of a switch.

#ifndef WEIR_LAB_SIM_GPU_MODEL_H_
#define WEIR_LAB_SIM_GPU_MODEL_H_

#include <set>
#include <vector>

#include "lab/sim/event_queue.h"
#include "lab/sim/scenario.h"

namespace weir::sim {

// A tenant as the device sees it. None of these may call the device.
class GpuContext {
 public:
  virtual bool Runnable() const = 0;
  // Zero: the driver's own.
  virtual Nanos slice() const = 0;
  virtual double clock() const = 0;
  // Starts a kernel unless one is under way, and returns the time that it still needs at clock().
  virtual double Dispatch() = 0;
  // It has run from `since` until now, and got that much of its kernel done.
  virtual void Ran(Nanos since, double work) = 0;

 protected:
  ~GpuContext() = default;
};

class GpuModel {
 public:
  GpuModel(EventQueue& events, const Hardware& hardware)
      : events_(events), hardware_(hardware), alarm_(events, [this] { Update(); }) {}

  // Returns the context's place in the ring.
  size_t Add(GpuContext& context);

  // Changes a context. The work done until now is counted first.
  template <typename Action>
  void Change(size_t place, const Action& action) {
    Account();
    action();
    Refresh(place);
    Plan();
  }

  // Brings the totals up to now.
  void Account();
  Nanos switching() const { return switching_; }
  double clock() const { return clock_; }

 private:
  enum class Phase { kIdle, kSwitching, kRunning };
  static constexpr size_t kNobody = -1;

  void Update();
  void Refresh(size_t place);
  void Plan();
  void SwitchTo(size_t place);
  Nanos SliceOf(size_t place) const;
  void AdjustClock();

  EventQueue& events_;
  const Hardware& hardware_;
  Alarm alarm_;
  std::vector<GpuContext*> ring_;
  std::set<size_t> runnable_;

  Phase phase_ = Phase::kIdle;
  size_t resident_ = kNobody;
  Nanos settled_at_ = 0;
  Nanos switch_ends_ = 0;
  Nanos slice_ends_ = 0;
  Nanos switching_ = 0;

  // A card at its power limit lowers its clock for everyone, by the recent mix of work.
  bool throttles_ = false;
  double clock_ = 1;
  double drag_ = 0;
  Nanos adjusted_at_ = 0;
};

}  // namespace weir::sim

#endif  // WEIR_LAB_SIM_GPU_MODEL_H_
