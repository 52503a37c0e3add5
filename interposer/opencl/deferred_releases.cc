#include "interposer/opencl/deferred_releases.h"

#include <utility>

#include "interposer/hook/guest.h"
#include "interposer/hook/hook.h"
#include "interposer/opencl/event.h"

namespace weir::opencl {
namespace {

constexpr size_t kMostBytes = size_t{256} << 20;

}  // namespace

DeferredReleases& DeferredReleases::Get() { return Single<DeferredReleases>(); }

uint64_t DeferredReleases::GateClosing() {
  const MutexLock lock(mutex_);
  closed_.insert(closed_.end(), ++last_gate_);
  any_gate_closed_.store(true);
  return last_gate_;
}

void DeferredReleases::GateOpened(uint64_t serial) {
  const MutexLock lock(mutex_);
  closed_.erase(serial);
  any_gate_closed_.store(!closed_.empty());
  if (FrontIsDue()) wakeup_.Signal();
}

bool DeferredReleases::Defer(const void* object, size_t bytes, std::function<void()> release) {
  CountBorrowed(object, 1);
  if (!started_.exchange(true)) started_ = StartThread("weir-cl-release", [this] { Serve(); });
  const MutexLock lock(mutex_);
  deferred_.push_back({++last_number_, last_gate_, object, bytes, std::move(release)});
  any_deferred_.store(true);
  bytes_ += bytes;
  if (FrontIsDue()) wakeup_.Signal();
  return bytes > 0 && bytes_ > kMostBytes;
}

bool DeferredReleases::FrontIsDue() const {
  return !deferred_.empty() && (closed_.empty() || *closed_.begin() > deferred_.front().last_gate);
}

std::optional<DeferredReleases::Deferred> DeferredReleases::TakeDue() {
  const MutexLock lock(mutex_);
  if (!FrontIsDue() || Inert()) return std::nullopt;
  Deferred next = std::move(deferred_.front());
  deferred_.pop_front();
  any_deferred_.store(!deferred_.empty());
  under_way_.insert(next.number);
  return next;
}

void DeferredReleases::MakeDue() {
  if (!any_deferred_.load()) return;
  while (const std::optional<Deferred> next = TakeDue()) {
    CountBorrowed(next->object, -1);
    next->release();
    const MutexLock lock(mutex_);
    under_way_.erase(next->number);
    bytes_ -= next->bytes;
  }
}

uint64_t DeferredReleases::mark() {
  const MutexLock lock(mutex_);
  return last_number_;
}

bool DeferredReleases::Outstanding(uint64_t mark) {
  const MutexLock lock(mutex_);
  return (!deferred_.empty() && deferred_.front().number <= mark) ||
         (!under_way_.empty() && *under_way_.begin() <= mark);
}

void DeferredReleases::Serve() {
  const InsideHook inside;
  while (true) {
    MakeDue();
    wakeup_.WaitUntil(absl::InfiniteFuture());
  }
}

}  // namespace weir::opencl
