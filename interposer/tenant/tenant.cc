#include "interposer/tenant/tenant.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "interposer/tenant/reporter.h"

namespace weir {
namespace {

constexpr uint32_t kDefaultBatchUs = 4000;
constexpr absl::Duration kBusyTick = absl::Milliseconds(50);

// A process that was itself stopped finds its lease run out, with renewals still unread.
constexpr absl::Duration kLastCall = absl::Milliseconds(100);

// A new process may belong to a held job, so it starts nothing before the daemon has answered.
constexpr absl::Duration kFirstAnswer = absl::Seconds(1);

}  // namespace

Tenant& Tenant::Join(const std::string& device_id, const std::string& device_name) {
  Tenant& tenant = Reporter::Get().Join(device_id, device_name);
  tenant.controls_.Rescan();
  return tenant;
}

void Tenant::NoteUnknownCall(std::string_view name) { Notes::Get().AddUnknownCall(name); }

Tenant::Tenant(const link::Hello& hello)
    : wakeup_(Notes::Get().wakeup()),
      controls_(hello.device_id, wakeup_),
      memory_(wakeup_),
      batch_us_(kDefaultBatchUs),
      session_(hello, *this),
      grant_{.hold = true},
      lease_end_(MonotonicNow() + kFirstAnswer) {}

void Tenant::Add(Backend* backend) {
  const std::lock_guard lock(mutex_);
  backends_.push_back(backend);
  if (grant_.hold) backend->Close();
}

void Tenant::Note(std::string_view note) {
  const std::lock_guard lock(mutex_);
  note_ = note;
  wakeup_.Signal();
}

void Tenant::Resume() {
  if (!listening_.exchange(false)) return;
  resumed_ns_.store(absl::ToUnixNanos(MonotonicNow()));
  wakeup_.Signal();
}

void Tenant::Progressed() {
  progressed_ns_.store(absl::ToUnixNanos(MonotonicNow()));
  if (urgent()) wakeup_.Signal();
}

void Tenant::OnGrant(const link::Grant& grant) {
  const std::lock_guard lock(mutex_);
  if (quitting_) return;
  // The reporter sleeps on through the holds and releases of each request, unless its work changes.
  const absl::Time lease_end = lease_end_;
  const bool was_prompt = grant_.prompt;
  const bool was_urgent = urgent();
  const bool must_confirm = grant.confirm && grant.serial != grant_.serial;
  memory_.SetLimit(grant.memory_bytes);
  Apply(grant);
  // An idle tenant's next command wakes it, and until then there is nothing to watch.
  const bool has_work = !listening_.load() || activity_.busy() || had_request_;
  if ((must_confirm && (has_work || !grant.confirm_lazily)) || grant.prompt != was_prompt ||
      (has_work && urgent() != was_urgent) || lease_end_ < lease_end) {
    wakeup_.Signal();
  }
}

void Tenant::OnLost() {
  const std::lock_guard lock(mutex_);
  lost_ = true;
  Forget();
  wakeup_.Signal();
}

void Tenant::FailOpen() {
  const std::lock_guard lock(mutex_);
  Forget();
}

void Tenant::Forget() {
  quiet_ = 0;
  Apply({});
}

void Tenant::Quit() {
  std::vector<Backend*> backends;
  {
    const std::lock_guard lock(mutex_);
    quitting_ = true;
    Apply({});
    backends = backends_;
  }
  controls_.AwaitThaw();
  for (Backend* backend : backends) backend->Quit();
}

void Tenant::Apply(const link::Grant& grant) {
  batch_us_.store(grant.batch_us != 0 ? grant.batch_us : kDefaultBatchUs);
  if (grant.hold != grant_.hold) {
    for (Backend* backend : backends_) grant.hold ? backend->Close() : backend->Open();
  }
  controls_.Request({.slice_us = grant.slice_us, .frozen = grant.hold && grant.freeze});
  urgent_.store(grant.hold ? grant.confirm && quiet_ != grant.serial : grant.prompt);
  lease_end_ =
      grant.lease_ms != 0 ? MonotonicNow() + absl::Milliseconds(grant.lease_ms) : absl::InfiniteFuture();
  lease_overdue_ = false;
  grant_ = grant;
  memory_.Settle();
}

link::Report Tenant::Observe(absl::Time now, bool finished) {
  // Listen before looking, so that a command is either seen here or wakes the reporter.
  listening_.store(true);
  Progress all;
  for (Backend* backend : backends_) {
    const Progress progress = backend->Look();
    all.pending |= progress.pending;
    all.running |= progress.running;
    all.launches += progress.launches;
    all.commands += progress.commands;
  }
  activity_.Update(now, {.pending = all.pending,
                         .commands = all.commands,
                         .completed_at = absl::FromUnixNanos(progressed_ns_.load()),
                         .resumed_at = absl::FromUnixNanos(resumed_ns_.load()),
                         .prompt = grant_.prompt,
                         .finished = finished});
  if (all.pending || (activity_.busy() && !grant_.prompt)) listening_.store(false);

  const nvidia::Controls::State controls = controls_.state();
  if (grant_.hold && grant_.confirm && (controls.frozen || !all.running)) {
    quiet_ = grant_.serial;
    urgent_.store(false);
  }
  link::Report report;
  report.busy = activity_.busy();
  report.quiet = quiet_;
  report.launches = all.launches;
  report.commands = all.commands;
  report.abilities.slice = controls.can_slice;
  report.abilities.freeze = controls.can_freeze;
  report.abilities.note = note_.empty() ? controls.note : note_;
  return report;
}

absl::Time Tenant::Tick(absl::Time now, link::Attend attend, const Notes::Snapshot& notes) {
  std::unique_lock lock(mutex_);
  if (now >= lease_end_) {
    if (std::exchange(lease_overdue_, true)) {
      Forget();
    } else {
      lease_end_ = now + kLastCall;
    }
  }
  const bool lost = std::exchange(lost_, false);
  const bool finished = std::exchange(had_request_, notes.request != 0) && notes.request == 0;
  const link::Report report = Observe(now, finished);
  absl::Time next = std::min(lease_end_, activity_.idle_at());
  lock.unlock();

  if (lost) session_.Drop();
  next = std::min(next, session_.Update(now, attend, report, notes, memory_));
  if (!session_.connected()) {
    FailOpen();
  } else if (report.busy) {
    next = std::min(next, now + kBusyTick);
  }
  return next;
}

}  // namespace weir
