#include "interposer/tenant/notes.h"

#include <pthread.h>

#include <algorithm>
#include <tuple>

#include "interposer/hook/guest.h"

namespace weir {
namespace {

constexpr size_t kMostUnknownCalls = 16;
constexpr size_t kLongestCallName = 80;
constexpr size_t kLongestValue = 255;
// Bounds what a program that never ends its requests can leak.
constexpr size_t kMostOpenRequests = 65536;

}  // namespace

Notes::Notes() { pthread_atfork(BeforeFork, AfterFork, AfterForkInChild); }

void Notes::BeforeFork() { Get().mutex_.Lock(); }
void Notes::AfterFork() { Get().mutex_.Unlock(); }

// A child keeps its parent's terms. The open requests are the parent's alone.
void Notes::AfterForkInChild() {
  Notes& notes = Get();
  notes.due_.clear();
  notes.by_due_.clear();
  notes.ChooseRequest();
  AfterFork();
}

Notes& Notes::Get() { return Single<Notes>(); }

void Notes::AddUnknownCall(std::string_view name) {
  name = name.substr(0, kLongestCallName);
  const MutexLock lock(mutex_);
  auto& calls = snapshot_.unknown_calls;
  if (calls.size() == kMostUnknownCalls || std::ranges::count(calls, name) > 0) return;
  calls.emplace_back(name);
  wakeup_.Signal();
}

bool Notes::SetTerm(std::string_view name, std::string_view value) {
  if (std::ranges::count(kTermNames, name) == 0 || value.size() > kLongestValue) return false;
  const MutexLock lock(mutex_);
  snapshot_.terms[std::string(name)] = value;
  wakeup_.Signal();
  return true;
}

uint64_t Notes::BeginRequest(absl::Time due) {
  const MutexLock lock(mutex_);
  if (due_.size() == kMostOpenRequests) return 0;
  const uint64_t request = ++requests_begun_;
  due_[request] = due;
  by_due_.emplace(due, request);
  ChooseRequest();
  return request;
}

void Notes::EndRequest(uint64_t request) {
  const MutexLock lock(mutex_);
  const auto open = due_.extract(request);
  if (!open) return;
  by_due_.erase({open.mapped(), request});
  ChooseRequest();
}

void Notes::ChooseRequest() {
  const uint64_t before = snapshot_.request;
  std::tie(snapshot_.due, snapshot_.request) =
      by_due_.empty() ? std::pair(absl::InfiniteFuture(), uint64_t{0}) : *by_due_.begin();
  if (snapshot_.request != before) wakeup_.Signal();
}

Notes::Snapshot Notes::Read() {
  const MutexLock lock(mutex_);
  return snapshot_;
}

}  // namespace weir
