#include "interposer/tenant/tenant.h"

#include <algorithm>
#include <utility>

#include "interposer/base/clock.h"
#include "interposer/tenant/reporter.h"
#include "interposer/tenant/settings.h"
#include "interposer/tenant/socket.h"

namespace weir {
namespace {

constexpr uint32_t kDefaultBatchUs = 4000;
constexpr absl::Duration kHeartbeat = absl::Milliseconds(200);
constexpr absl::Duration kBusyTick = absl::Milliseconds(50);
constexpr absl::Duration kReconnect = absl::Milliseconds(500);

// A new process may belong to a held job, so it starts nothing before the daemon has answered.
constexpr link::Grant kUntilAnswered{.hold = true, .lease_ms = 1000};

}  // namespace

Tenant& Tenant::Join(const std::string& device_id, const std::string& device_name) {
  Tenant& tenant = Reporter::Get().Join(device_id, device_name);
  tenant.controls_.Rescan();
  return tenant;
}

void Tenant::NoteUnknownCall(std::string_view name) { Reporter::Get().NoteUnknownCall(name); }

Tenant::Tenant(link::Hello hello, Bell& reporter_bell)
    : hello_(std::move(hello)),
      socket_path_(SocketPath()),
      bell_(reporter_bell),
      controls_(hello_.device_id, reporter_bell) {
  Apply(kUntilAnswered);
}

void Tenant::Add(Backend* backend) {
  const std::lock_guard lock(mutex_);
  backends_.push_back(backend);
  if (grant_.hold) backend->Close();
}

void Tenant::Note(std::string_view note) {
  const std::lock_guard lock(mutex_);
  note_ = note;
  bell_.Ring();
}

void Tenant::Resume() {
  if (!listening_.exchange(false)) return;
  resumed_ns_.store(absl::ToUnixNanos(Now()));
  bell_.Ring();
}

void Tenant::Progressed() {
  progressed_ns_.store(absl::ToUnixNanos(Now()));
  if (urgent()) bell_.Ring();
}

void Tenant::OnGrant(const link::Grant& grant) {
  const std::lock_guard lock(mutex_);
  if (quitting_) return;
  // The reporter sleeps on through the holds and releases of each request, unless its work changes.
  const absl::Time lease_end = lease_end_;
  const bool was_prompt = grant_.prompt;
  const bool was_urgent = urgent();
  Apply(grant);
  if (grant.prompt != was_prompt || urgent() != was_urgent || lease_end_ < lease_end) bell_.Ring();
}

void Tenant::OnLost() {
  const std::lock_guard lock(mutex_);
  lost_ = true;
  quiet_ = 0;
  Apply({});
  bell_.Ring();
}

void Tenant::FailOpen() {
  const std::lock_guard lock(mutex_);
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
      grant.lease_ms != 0 ? Now() + absl::Milliseconds(grant.lease_ms) : absl::InfiniteFuture();
  grant_ = grant;
}

void Tenant::Connect(absl::Time now, link::Attend attend) {
  connect_at_ = now + kReconnect;
  sent_at_ = absl::InfinitePast();
  const int socket = attend != nullptr ? ConnectTo(socket_path_) : -1;
  if (socket >= 0) channel_ = attend(socket, hello_, this);
  if (channel_ == nullptr) FailOpen();
}

link::Report Tenant::Observe(absl::Time now) {
  // Listen before looking, so that a command is either seen here or rings the bell.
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
                         .prompt = grant_.prompt});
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

absl::Time Tenant::Tick(absl::Time now, link::Attend attend,
                        const std::vector<std::string>& unknown) {
  std::unique_lock lock(mutex_);
  if (now >= lease_end_) Apply({});
  const bool lost = std::exchange(lost_, false);
  link::Report report = Observe(now);
  absl::Time next = std::min(lease_end_, activity_.idle_at());
  lock.unlock();

  if (lost) std::exchange(channel_, nullptr)->Drop();
  if (channel_ == nullptr && now >= connect_at_) Connect(now, attend);
  if (channel_ == nullptr) return std::min(next, connect_at_);

  report.abilities.unknown_calls = unknown;
  const bool changed = sent_at_ == absl::InfinitePast() || report.busy != sent_.busy ||
                       report.quiet != sent_.quiet || report.abilities != sent_.abilities;
  if (changed || (report.busy && now >= sent_at_ + kHeartbeat - kBusyTick)) {
    channel_->Send(report);
    sent_ = std::move(report);
    sent_at_ = now;
  }
  return sent_.busy ? std::min(next, now + kBusyTick) : next;
}

}  // namespace weir
