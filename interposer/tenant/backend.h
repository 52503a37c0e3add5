#ifndef WEIR_INTERPOSER_TENANT_BACKEND_H_
#define WEIR_INTERPOSER_TENANT_BACKEND_H_

#include <cstdint>

namespace weir {

struct Progress {
  // Some command is not known to be complete. Held commands count.
  bool pending = false;
  // Some command is past its gate and not known to be complete, or may yet get past one.
  bool running = false;
  // Totals, as in proto/tenant.proto.
  uint64_t launches = 0;
  uint64_t commands = 0;
};

// One API's shadow queues on one device. It starts open, and is never destroyed.
//
// Open, Close and Look run on the threads that take grants and watch the lease, one at a time. They
// must not call a driver, nor take a lock that any thread holds during a driver call: a held launch
// can block inside the driver for as long as the hold lasts.
class Backend {
 public:
  // Releases the waiting batches of all queues.
  virtual void Open() = 0;

  // Stops every queue at its next gate. A command submitted after this returns does not run until
  // Open.
  virtual void Close() = 0;

  // Also called whenever Tenant::urgent() changes.
  virtual Progress Look() = 0;

  // The process is exiting, and hooks now only forward. Runs on the exiting thread after Open, and
  // may call the driver. On return no gate is closed, and weir's threads start no more driver
  // calls.
  virtual void Quit() = 0;

 protected:
  ~Backend() = default;
};

}  // namespace weir

#endif  // WEIR_INTERPOSER_TENANT_BACKEND_H_
