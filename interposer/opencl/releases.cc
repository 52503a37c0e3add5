#include "interposer/opencl/releases.h"

#include <utility>

#include "interposer/hook/guest.h"
#include "interposer/hook/hook.h"
#include "interposer/opencl/event.h"

namespace weir::opencl {
namespace {

constexpr size_t kMostBytes = size_t{256} << 20;

}  // namespace

Releases& Releases::Get() { return Single<Releases>(); }

uint64_t Releases::GateClosing() {
  const std::lock_guard lock(mutex_);
  closed_.insert(closed_.end(), ++last_gate_);
  any_gate_closed_.store(true);
  return last_gate_;
}

void Releases::GateOpened(uint64_t serial) {
  const std::lock_guard lock(mutex_);
  closed_.erase(serial);
  any_gate_closed_.store(!closed_.empty());
  if (FrontIsDue()) wakeup_.Signal();
}

bool Releases::Defer(const void* object, size_t bytes, std::function<void()> release) {
  CountBorrowed(object, 1);
  if (!started_.exchange(true)) started_ = StartThread("weir-cl-release", [this] { Serve(); });
  const std::lock_guard lock(mutex_);
  deferred_.push_back({++last_number_, last_gate_, object, bytes, std::move(release)});
  any_deferred_.store(true);
  bytes_ += bytes;
  if (FrontIsDue()) wakeup_.Signal();
  return bytes > 0 && bytes_ > kMostBytes;
}

bool Releases::FrontIsDue() const {
  return !deferred_.empty() && (closed_.empty() || *closed_.begin() > deferred_.front().last_gate);
}

void Releases::MakeDue() {
  if (!any_deferred_.load()) return;
  std::unique_lock lock(mutex_);
  while (FrontIsDue() && !Inert()) {
    const Deferred next = std::move(deferred_.front());
    deferred_.pop_front();
    any_deferred_.store(!deferred_.empty());
    under_way_.insert(next.number);
    lock.unlock();
    CountBorrowed(next.object, -1);
    next.release();
    lock.lock();
    under_way_.erase(next.number);
    bytes_ -= next.bytes;
  }
}

uint64_t Releases::mark() {
  const std::lock_guard lock(mutex_);
  return last_number_;
}

bool Releases::Outstanding(uint64_t mark) {
  const std::lock_guard lock(mutex_);
  return (!deferred_.empty() && deferred_.front().number <= mark) ||
         (!under_way_.empty() && *under_way_.begin() <= mark);
}

void Releases::Serve() {
  const InsideHook inside;
  while (true) {
    MakeDue();
    wakeup_.WaitUntil(absl::InfiniteFuture());
  }
}

}  // namespace weir::opencl
