#include "scheduler/sim/tenant.h"

#include <algorithm>

namespace weir::sim {
namespace {

// From the end of a burst's last kernel until the program's wait returns.
constexpr Nanos kWakeUp = 7 * kMicro;
// How often the interposer looks at a queue for which the program does not wait.
constexpr Nanos kProbe = 300 * kMicro;
constexpr Nanos kHeartbeat = 200 * kMilli;

}  // namespace

Tenant::Tenant(Agenda& agenda, Device& device, const Scenario& scenario, const TenantSpec& spec,
               std::span<const Window> windows, std::function<void(const Report&)> send)
    : agenda_(agenda),
      device_(device),
      scenario_(scenario),
      spec_(spec),
      send_(std::move(send)),
      place_(device.Add(*this)),
      deadline_(ToNanos(spec.entitlement.terms.deadline)),
      program_(spec, scenario.seed),
      // It starts nothing before the daemon has answered.
      grant_{.hold = send_ != nullptr},
      batch_lengths_{{0, scenario.tuning.default_batch}},
      report_{.can_slice = scenario.hardware.can_slice, .can_freeze = scenario.hardware.can_freeze},
      observer_(agenda, [this] { Observe(); }) {
  for (Track* track : {&outcome_.running, &outcome_.busy, &outcome_.held}) {
    track->strips = std::vector<Strip>(windows.begin(), windows.end());
  }
}

void Tenant::Start() {
  alive_ = true;
  if (send_) send_(report_);
  AwaitArrival();
}

void Tenant::Stop() {
  device_.Change(place_, [&] {
    TrackStates();
    alive_ = false;
  });
  const Nanos now = agenda_.now();
  for (; program_.arrival() < now; program_.Advance(now)) {
    ++outcome_.unfinished;
    if (now - program_.arrival() > deadline_) ++outcome_.missed;
  }
  std::ranges::sort(outcome_.latencies);
}

// The program.

void Tenant::AwaitArrival() {
  agenda_.After(std::max<Nanos>(program_.arrival() - agenda_.now(), 0), [this] { BeginBurst(); });
}

void Tenant::BeginBurst() {
  if (!alive_) return;
  agenda_.Spend(kStepsForABurst);
  TrackStates();
  kernels_ = program_.kernels();
  next_ = batch_end_ = 0;
  began_at_ = agenda_.now();
  AwaitLaunch();
  if (spec_.workload.hints) Observe();
}

Nanos Tenant::LaunchOf(int64_t kernel) const {
  return began_at_ + (kernel + 1) * spec_.workload.launch;
}

void Tenant::AwaitLaunch() {
  const Nanos wait = LaunchOf(next_) - agenda_.now();
  if (wait > 2 * kProbe) agenda_.After(kProbe, [this] { SetPending(false); });
  agenda_.After(wait, [this] { device_.Change(place_, [&] { SetPending(true); }); });
}

void Tenant::EndBurst() {
  if (!alive_) return;
  const Nanos latency = agenda_.now() - program_.arrival();
  outcome_.latencies.push_back(latency);
  if (latency > deadline_) ++outcome_.missed;
  TrackStates();
  kernels_ = 0;
  program_.Advance(agenda_.now());
  sighting_.finished = spec_.workload.hints;
  SetPending(false);
  sighting_.finished = false;
  AwaitArrival();
}

// The queue.

bool Tenant::Runnable() const {
  if (!alive_ || frozen_) return false;
  return work_left_ > 0 ||
         (next_ < kernels_ && LaunchOf(next_) <= agenda_.now() && (InBatch() || !grant_.hold));
}

double Tenant::Dispatch() {
  if (work_left_ > 0) return work_left_;
  work_left_ = std::max(program_.KernelTime(next_), 1.0);
  if (send_ && next_ >= batch_end_) PassGate();
  ++next_;
  return work_left_;
}

void Tenant::PassGate() {
  while (batch_lengths_.size() > 1 && batch_lengths_[1].first <= LaunchOf(next_)) {
    batch_lengths_.pop_front();
  }
  MeasureCost();
  const int commands = cost_.CommandsIn(batch_lengths_.front().second, CostEstimate::kMostOnCuda);
  batch_end_ = std::min(next_ + commands, kernels_);
  const auto cost = static_cast<double>(scenario_.hardware.gate);
  work_left_ += cost;
  outcome_.work -= cost;
}

void Tenant::MeasureCost() {
  const Nanos elapsed = agenda_.now() - std::exchange(measured_at_, agenda_.now());
  const bool could_run = sighting_.pending && !grant_.hold;
  cost_.Observe(std::exchange(unmeasured_, 0), absl::Nanoseconds(could_run ? elapsed : 0));
}

void Tenant::Ran(Nanos since, double work) {
  outcome_.running.Add(since, agenda_.now());
  work = std::min(work, work_left_);
  outcome_.work += work;
  work_left_ -= work;
  // Times are whole nanoseconds.
  if (work_left_ >= 0.01) return;
  work_left_ = 0;
  ++unmeasured_;
  if (next_ == kernels_) {
    agenda_.After(kWakeUp, [this] { EndBurst(); });
  } else if (LaunchOf(next_) > agenda_.now()) {
    AwaitLaunch();
  }
  if (grant_.confirm && !InBatch()) observer_.WakeBy(agenda_.now() + kProbe / 2);
}

void Tenant::TrackStates() {
  const Nanos since = std::exchange(tracked_at_, agenda_.now());
  if (kernels_ == 0) return;
  outcome_.busy.Add(since, tracked_at_);
  if (grant_.hold) outcome_.held.Add(since, tracked_at_);
}

// The link.

void Tenant::Obey(const Grant& grant) {
  if (!alive_ || grant == grant_) return;
  if (grant.freeze != grant_.freeze) {
    const Hardware& hardware = scenario_.hardware;
    agenda_.After(grant.freeze ? hardware.freeze : hardware.thaw, [this, frozen = grant.freeze] {
      if (frozen != grant_.freeze) return;
      device_.Change(place_, [&] { frozen_ = frozen; });
      Observe();
    });
  }
  if (grant.batch != grant_.batch) {
    const bool given = grant.batch > absl::ZeroDuration();
    batch_lengths_.emplace_back(agenda_.now(),
                                given ? grant.batch : scenario_.tuning.default_batch);
  }
  device_.Change(place_, [&] {
    TrackStates();
    MeasureCost();
    // No later command joins a batch that has started.
    while (grant.hold && batch_end_ > next_ && LaunchOf(batch_end_ - 1) > agenda_.now()) {
      --batch_end_;
    }
    grant_ = grant;
  });
  Observe();
}

void Tenant::SetPending(bool pending) {
  if (pending == sighting_.pending) return;
  MeasureCost();
  sighting_.pending = pending;
  (pending ? sighting_.resumed_at : sighting_.completed_at) = agenda_.time();
  if (pending) ++sighting_.commands;
  Observe();
}

void Tenant::Observe() {
  if (!alive_ || !send_) return;
  const Nanos now = agenda_.now();
  sighting_.prompt = grant_.prompt;
  activity_.Update(agenda_.time(), sighting_);

  Report report = report_;
  report.busy = activity_.busy();
  if (grant_.confirm && (frozen_ || !InBatch())) report.quiet = grant_.serial;
  report.request.reset();
  if (spec_.workload.hints && kernels_ > 0) {
    const absl::Duration waited = absl::Nanoseconds(now - program_.arrival());
    report.request = {outcome_.latencies.size() + 1, spec_.entitlement.terms.deadline - waited};
  }
  const auto news = [](const Report& of) {
    return std::tuple(of.busy, of.quiet, of.request ? of.request->serial : 0);
  };
  const bool beating = report.busy || report.request;
  if (news(report) != news(report_) || (beating && now >= reported_at_ + kHeartbeat)) {
    report_ = report;
    reported_at_ = now;
    send_(report);
  }
  if (beating) observer_.WakeBy(std::min(ToNanos(activity_.idle_at()), reported_at_ + kHeartbeat));
}

}  // namespace weir::sim
