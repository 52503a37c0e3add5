// For the core's tests: a core, and model tenants that obey their grants on model devices. Time
// moves in ticks, and a grant takes one tick to arrive.

#ifndef WEIR_SCHEDULER_CORE_RIG_H_
#define WEIR_SCHEDULER_CORE_RIG_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "scheduler/core/core.h"

namespace weir {

class Rig {
 public:
  static constexpr absl::Duration kTick = absl::Microseconds(250);

  struct Program {
    Entitlement entitlement = {};
    std::string device = "a";
    // Empty: a job of its own.
    std::string job = {};
    // Each burst is `kernels` kernels, and the next follows its end after `gap`.
    absl::Duration kernel = kTick;
    int kernels = 1 << 30;
    absl::Duration gap = {};
    // Whether it has slices and freeze.
    bool nvidia = true;
  };

  struct Tenant {
    bool busy() const { return kernels_left > 0 || kernel_left > 0; }

    Program program;
    // As by SIGSTOP. It then neither runs, listens nor speaks.
    bool stopped = false;
    // The newest that the core has sent, and the one that the tenant obeys.
    Grant sent = {};
    Grant obeyed = {.hold = true};
    absl::Time sent_at = {};
    int messages = 0;

    bool running = false;
    int kernels_left = 0;
    double kernel_left = 0;
    absl::Time burst_at = {};
    std::vector<absl::Duration> latencies = {};
    // Seconds of device time.
    double served = 0;

    Report report = {};
    absl::Time reported_at = absl::InfinitePast();
  };

  explicit Rig(const std::string& policy = "priority", const Tuning& tuning = {});

  TenantId Start(Program program);
  void Kill(TenantId id);
  void Entitle(TenantId id, const Entitlement& entitlement);

  // Calls `check` after each tick.
  void Run(absl::Duration duration, const std::function<void()>& check = nullptr);
  // Runs, and returns the part of that time that each tenant got.
  std::map<TenantId, double> Shares(absl::Duration duration);

  Tenant& operator[](TenantId id) { return tenants.at(id); }

  Core core;
  absl::Time now = absl::UnixEpoch() + absl::Hours(1);
  std::map<TenantId, Tenant> tenants;
  // What the core is told of each device whose clock it wants.
  bool throttled = false;

 private:
  void Execute();
  void Speak(TenantId id, Tenant& tenant);

  TenantId last_id_ = 0;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_CORE_RIG_H_
