#ifndef WEIR_INTERPOSER_TENANT_PREEMPTION_H_
#define WEIR_INTERPOSER_TENANT_PREEMPTION_H_

#include <string>

#include "absl/time/time.h"

namespace weir {

// A vendor's ways to stop this process's work on one device inside a kernel, where gates cannot.
// Any thread may call it, and only AwaitThaw waits on a driver. It is never destroyed.
class Preemption {
 public:
  struct State {
    bool can_slice = false;
    bool can_freeze = false;
    // The newest request is for a freeze, and no kernel is running.
    bool frozen = false;
    // Why a control is not to be had.
    std::string note;

    bool operator==(const State&) const = default;
  };

  // The program has made a context on the device.
  virtual void ContextMade() = 0;

  // It is carried out soon after. A slice of zero is the driver's own.
  virtual void Request(absl::Duration slice, bool frozen) = 0;
  virtual State state() = 0;

  // After a request for no freeze: waits until it has been carried out, for a second at most.
  virtual void AwaitThaw() = 0;

 protected:
  ~Preemption() = default;
};

}  // namespace weir

#endif  // WEIR_INTERPOSER_TENANT_PREEMPTION_H_
