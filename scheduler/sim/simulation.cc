#include "scheduler/sim/simulation.h"

#include <deque>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "scheduler/core/core.h"
#include "scheduler/sim/device.h"
#include "scheduler/sim/tenant.h"

namespace weir::sim {
namespace {

// What a decision costs for each tenant, beside a kernel's one.
constexpr int64_t kStepsForADecision = 4;

absl::Status TooLong(const Agenda& agenda) {
  return absl::InvalidArgumentError(absl::StrCat(
      "the run reached the limit of ", kMostSteps, " steps at ",
      absl::FormatDuration(absl::Milliseconds(agenda.now() / kMilli)), ": shorten the duration"));
}

// The daemon's part: it carries messages between the tenants and the core, each after a delay.
class Node {
 public:
  Node(Agenda& agenda, const Scenario& scenario, const PolicyMaker& make_policy,
       std::span<const Window> windows)
      : agenda_(agenda),
        scenario_(scenario),
        core_(scenario.tuning),
        timer_(agenda, [this] { Settle(); }) {
    core_.SetPolicy(make_policy(agenda, [this](const std::string& device) {
      core_.Reconsider(device);
      Settle();
    }));
    for (const TenantSpec& spec : scenario.tenants) {
      const TenantId id = tenants_.size() + 1;
      Device& device = devices_.try_emplace(spec.device, agenda, scenario.hardware).first->second;
      tenants_.emplace_back(agenda, device, scenario, spec, windows,
                            [this, id](const Report& report) { Send(id, report); });
      agenda.After(spec.start, [this, id, &spec] { Join(id, spec); });
      if (spec.stop < scenario.duration) agenda.After(spec.stop, [this, id] { Leave(id); });
    }
  }

  Outcome Finish() {
    NoteFailure();
    Outcome outcome{
        .policy = core_.policy().name, .failure = failure_, .tenants = {}, .devices = {}};
    for (Tenant& tenant : tenants_) {
      if (tenant.alive()) tenant.Stop();
      outcome.tenants.push_back(tenant.TakeOutcome());
    }
    for (auto& [id, device] : devices_) {
      device.Settle();
      outcome.devices.push_back({id, device.switching()});
    }
    return outcome;
  }

 private:
  Tenant& Find(TenantId id) { return tenants_[id - 1]; }

  void Join(TenantId id, const TenantSpec& spec) {
    const std::string job = spec.job.empty() ? "tenant " + spec.name : "job " + spec.job;
    core_.Join(agenda_.time(), id, spec.device, job, spec.entitlement);
    Find(id).Start();
    Settle();
  }

  void Leave(TenantId id) {
    // The core forgets a device with its last tenant.
    NoteFailure();
    Find(id).Stop();
    core_.Leave(agenda_.time(), id);
    Settle();
  }

  void Send(TenantId id, const Report& report) {
    agenda_.After(scenario_.hardware.message, [this, id, report] {
      if (!Find(id).alive()) return;
      core_.Hear(agenda_.time(), id, report);
      Settle();
    });
  }

  void Settle() {
    agenda_.Spend(kStepsForADecision * std::ssize(tenants_));
    for (const std::string& id : core_.ClocksWanted()) {
      core_.SetThrottled(id, devices_.at(id).clock() < kThrottledBelow);
    }
    for (const Delivery& delivery : core_.Advance(agenda_.time())) {
      agenda_.After(scenario_.hardware.message,
                    [this, delivery] { Find(delivery.tenant).Obey(delivery.grant); });
    }
    timer_.WakeBy(ToNanos(core_.next_wake()));
  }

  void NoteFailure() {
    for (const DeviceStanding& device : core_.Devices()) {
      if (failure_.empty()) failure_ = device.failure;
    }
  }

  Agenda& agenda_;
  const Scenario& scenario_;
  Core core_;
  Alarm timer_;
  std::map<std::string, Device> devices_;
  std::deque<Tenant> tenants_;
  std::string failure_;
};

}  // namespace

absl::StatusOr<Outcome> Simulate(const Scenario& scenario, const PolicyMaker& make_policy,
                                 std::span<const Window> windows, int64_t steps) {
  Agenda agenda(steps);
  Node node(agenda, scenario, make_policy, windows);
  if (!agenda.RunUntil(scenario.duration)) return TooLong(agenda);
  return node.Finish();
}

absl::StatusOr<std::vector<TenantOutcome>> SimulateAlone(const Scenario& scenario, int64_t steps) {
  std::vector<TenantOutcome> outcomes;
  for (const TenantSpec& spec : scenario.tenants) {
    Agenda agenda(steps);
    Device device(agenda, scenario.hardware);
    Tenant tenant(agenda, device, scenario, spec, {}, nullptr);
    agenda.After(spec.start, [&] { tenant.Start(); });
    if (!agenda.RunUntil(std::min(spec.stop, scenario.duration))) return TooLong(agenda);
    tenant.Stop();
    outcomes.push_back(tenant.TakeOutcome());
    steps = agenda.steps_left();
  }
  return outcomes;
}

}  // namespace weir::sim
