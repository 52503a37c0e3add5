#include "scheduler/core/core.h"

#include <algorithm>
#include <utility>

namespace weir {
namespace {

using core::Device;
using core::Job;
using core::Seat;
using core::Tenant;

void Touch(Device& device) { device.wake = absl::InfinitePast(); }
void Outdate(Seat& seat) { seat.observed_until = absl::InfinitePast(); }

void Prefetch(const void* begin, const void* end) {
  constexpr size_t kCacheLine = 64;
  const auto* last = static_cast<const char*>(end) - 1;
  for (const auto* at = static_cast<const char*>(begin); at < last; at += kCacheLine) {
    __builtin_prefetch(at);
  }
  __builtin_prefetch(last);
}

// A daemon that has slept finds its caches cold. Fetched together, the misses overlap.
void WarmUp(const Device& device) {
  for (const Seat* seat : device.ranking) Prefetch(seat, &seat->burst_start);
  for (const Seat* seat : device.ranking) {
    const Tenant* tenant = seat->tenants.front();
    Prefetch(seat->job, &seat->job->id);
    Prefetch(tenant, &tenant->entitlement.nice);
  }
}

std::vector<Delivery> NewsFirst(std::vector<Delivery> deliveries) {
  const auto is_news = std::not_fn(&Delivery::renewal);
  if (!std::ranges::is_partitioned(deliveries, is_news)) {
    std::ranges::stable_partition(deliveries, is_news);
  }
  return deliveries;
}

void Unseat(Seat& seat) {
  Device& device = *seat.device;
  seat.job->seats.erase(std::ranges::find(seat.job->seats, &seat));
  std::erase(device.ranking, &seat);
  // Its tier may end with it, so the rest are numbered anew.
  device.sorted = false;
  CutIntoTiers(device);
  if (device.turns.top == &seat) device.turns.top = nullptr;
  if (device.turns.lower == &seat) device.turns.lower = nullptr;
  if (device.rests.seat == &seat) device.rests = {};
  device.seats.remove_if([&](const Seat& other) { return &other == &seat; });
}

}  // namespace

void Core::Join(absl::Time now, TenantId id, const std::string& device_id,
                const std::string& job_name, const Entitlement& entitlement) {
  Device& device = devices_.try_emplace(device_id, &pool_).first->second;
  if (device.seats.empty()) {
    device.id = device_id;
    device.policy = PolicyOf(device_id);
    device.accounted_at = now;
  }
  Job& job = jobs_[job_name];
  if (job.seats.empty()) {
    job.id = ++last_job_;
    job.name = job_name;
    job.since = job.served_at = now;
  }
  const auto seated = std::ranges::find(job.seats, &device, &Seat::device);
  Seat& seat = seated != job.seats.end() ? **seated : device.seats.emplace_back();
  if (seat.tenants.empty()) {
    seat.job = &job;
    seat.device = &device;
    seat.view.job = job.id;
    seat.budget = absl::ToDoubleSeconds(tuning_.cap_period);
    job.seats.push_back(&seat);
  }
  Tenant& tenant = tenants_[id];
  tenant.id = id;
  tenant.seat = &seat;
  tenant.entitlement = entitlement;
  seat.tenants.push_back(&tenant);
  Outdate(seat);
  Touch(device);
}

void Core::Leave(absl::Time now, TenantId id) {
  Tenant& tenant = tenants_.at(id);
  Seat& seat = *tenant.seat;
  Job& job = *seat.job;
  Device& device = *seat.device;
  Account(tuning_, now, device);
  for (Seat* other : job.seats) Touch(*other->device);

  seat.tenants.erase(std::ranges::find(seat.tenants, &tenant));
  Outdate(seat);
  tenants_.erase(id);
  if (seat.tenants.empty()) Unseat(seat);
  if (job.seats.empty()) jobs_.erase(jobs_.find(job.name));
  if (device.seats.empty()) devices_.erase(devices_.find(device.id));
}

void Core::Hear(absl::Time now, TenantId id, const Report& report) {
  Tenant& tenant = tenants_.at(id);
  const Report& last = tenant.report;
  const bool new_request =
      report.request && (!last.request || last.request->serial != report.request->serial);
  if (!report.request) {
    tenant.request_due = absl::InfiniteFuture();
  } else if (new_request) {
    tenant.request_due =
        now + report.request->remaining.value_or(tenant.entitlement.terms.deadline);
    tenant.new_request = true;
  }
  // A heartbeat needs no decision.
  if (new_request || report.request.has_value() != last.request.has_value() ||
      (report.busy || report.request) != tenant.busy ||
      (report.quiet != last.quiet && !tenant.quiet) ||
      report.abilities.slice != last.abilities.slice ||
      report.abilities.freeze != last.abilities.freeze) {
    Touch(*tenant.seat->device);
  }
  tenant.report = report;
  tenant.silent_at = now + tuning_.silence;
  Outdate(*tenant.seat);
}

void Core::Entitle(TenantId id, const Entitlement& entitlement) {
  Tenant& tenant = tenants_.at(id);
  if (std::exchange(tenant.entitlement, entitlement) == entitlement) return;
  Outdate(*tenant.seat);
  Touch(*tenant.seat->device);
}

const Policy& Core::PolicyOf(const std::string& device) const {
  const auto found = policy_by_device_.find(device);
  return found != policy_by_device_.end() ? found->second : policy_;
}

void Core::SetPolicy(Policy policy, std::map<std::string, Policy> by_device) {
  policy_ = std::move(policy);
  policy_by_device_ = std::move(by_device);
  for (auto& [id, device] : devices_) {
    device.policy = PolicyOf(id);
    device.failure.clear();
    Touch(device);
  }
}

void Core::SetTuning(const Tuning& tuning) {
  tuning_ = tuning;
  for (auto& [id, device] : devices_) Touch(device);
}

void Core::Reconsider(const std::string& device) {
  if (const auto found = devices_.find(device); found != devices_.end()) Touch(found->second);
}

void Core::SetThrottled(const std::string& device, bool throttled) {
  const auto found = devices_.find(device);
  if (found != devices_.end() && std::exchange(found->second.throttled, throttled) != throttled) {
    Touch(found->second);
  }
}

std::vector<std::string> Core::ClocksWanted() const {
  std::vector<std::string> wanted;
  for (const auto& [id, device] : devices_) {
    if (device.rests.possible) wanted.push_back(id);
  }
  return wanted;
}

void Core::Decide(absl::Time now, Device& first, std::vector<Delivery>& deliveries) {
  core::Moment moment{.tuning = tuning_,
                      .now = now,
                      .restated = restated_,
                      .contenders = contenders_,
                      .serial = ++last_moment_};
  const auto include = [&](auto& list, auto* item) {
    if (std::exchange(item->seen, moment.serial) == moment.serial) return false;
    list.push_back(item);
    return true;
  };
  include(moment.devices, &first);
  for (size_t next = 0; next < moment.devices.size(); ++next) {
    WarmUp(*moment.devices[next]);
    for (const Seat& seat : moment.devices[next]->seats) {
      if (!include(moment.jobs, seat.job)) continue;
      for (const Seat* sibling : seat.job->seats) include(moment.devices, sibling->device);
    }
  }

  for (Device* device : moment.devices) Account(tuning_, now, *device);
  Observe(moment);
  for (Device* device : moment.devices) Rank(moment, *device);
  for (Device* device : moment.devices) PlanRest(moment, *device);
  Choose(moment);
  Enact(moment, deliveries);
  for (Device* device : moment.devices) Project(moment, *device);

  moment.WakeBy(now + absl::Seconds(moment.soonest_seconds));
  const absl::Time wake = std::max(moment.wake, now + tuning_.soonest_wake);
  for (Device* device : moment.devices) device->wake = wake;
}

std::vector<Delivery> Core::Advance(absl::Time now) {
  std::vector<Delivery> deliveries;
  while (next_wake() <= now) std::ranges::copy(AdvanceOne(now), std::back_inserter(deliveries));
  return NewsFirst(std::move(deliveries));
}

std::vector<Delivery> Core::AdvanceOne(absl::Time now) {
  std::vector<Delivery> deliveries;
  restated_.clear();
  const auto first =
      std::ranges::min_element(devices_, {}, [](const auto& entry) { return entry.second.wake; });
  if (first != devices_.end() && first->second.wake <= now) Decide(now, first->second, deliveries);
  return NewsFirst(std::move(deliveries));
}

absl::Time Core::next_wake() const {
  absl::Time wake = absl::InfiniteFuture();
  for (const auto& [id, device] : devices_) wake = std::min(wake, device.wake);
  return wake;
}

void Core::Tally(absl::Time now) {
  for (auto& [id, device] : devices_) Account(tuning_, now, device);
}

Standing Core::Inspect(TenantId id) const {
  using enum Standing::State;
  const Tenant& tenant = tenants_.at(id);
  const Job& job = *tenant.seat->job;
  const bool held = job.held || (tenant.busy && tenant.grant.hold);
  return {.state = held ? kHeld : (tenant.busy ? kRunning : kIdle),
          .reason = job.reason,
          .behind = job.behind,
          .grant = tenant.grant,
          .quiet = tenant.quiet,
          .device_time = absl::Seconds(tenant.served),
          .held_time = absl::Seconds(tenant.held)};
}

std::vector<DeviceStanding> Core::Devices() const {
  std::vector<DeviceStanding> devices;
  devices.reserve(devices_.size());
  for (const auto& [id, device] : devices_) {
    devices.push_back({id, device.policy.name, device.failure});
  }
  return devices;
}

}  // namespace weir
