#ifndef WEIR_INTERPOSER_TENANT_NOTES_H_
#define WEIR_INTERPOSER_TENANT_NOTES_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "base/mutex.h"
#include "base/wakeup.h"
#include "proto/claim.h"

namespace weir {

// What the program's threads leave for the reporter that concerns every tenant of the process: its
// hints, and the unknown calls that it asked for. Thread-safe.
class Notes {
 public:
  struct Snapshot {
    std::vector<std::string> unknown_calls;
    // In place of the term's variable. Empty: withdrawn.
    Claim terms;
    // The open request that is due first. Zero: none is open.
    uint64_t request = 0;
    absl::Time due = absl::InfiniteFuture();
  };

  Notes();
  static Notes& Get();

  // The reporter sleeps on it.
  Wakeup& wakeup() { return wakeup_; }

  void AddUnknownCall(std::string_view name);
  bool SetTerm(std::string_view name, std::string_view value);
  uint64_t BeginRequest(absl::Time due);
  void EndRequest(uint64_t request);

  Snapshot Read();

 private:
  // The lock passes from the first of these to one of the others, which the checker cannot follow.
  static void BeforeFork() ABSL_NO_THREAD_SAFETY_ANALYSIS;
  static void AfterFork() ABSL_NO_THREAD_SAFETY_ANALYSIS;
  static void AfterForkInChild() ABSL_NO_THREAD_SAFETY_ANALYSIS;

  void ChooseRequest() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Wakeup wakeup_;
  Mutex mutex_;
  Snapshot snapshot_ ABSL_GUARDED_BY(mutex_);
  uint64_t requests_begun_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<uint64_t, absl::Time> due_ ABSL_GUARDED_BY(mutex_);
  std::set<std::pair<absl::Time, uint64_t>> by_due_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir

#endif  // WEIR_INTERPOSER_TENANT_NOTES_H_
