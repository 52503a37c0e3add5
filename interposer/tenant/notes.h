#ifndef WEIR_INTERPOSER_TENANT_NOTES_H_
#define WEIR_INTERPOSER_TENANT_NOTES_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "base/wakeup.h"

namespace weir {

// What the program's threads leave for the reporter that concerns every tenant of the process: its
// hints, and the unknown calls that it asked for. Thread-safe.
class Notes {
 public:
  struct Snapshot {
    std::vector<std::string> unknown_calls;
    // In place of the term's variable. Empty: withdrawn.
    std::map<std::string, std::string> terms;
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
  void ChooseRequest();

  Wakeup wakeup_;
  std::mutex mutex_;
  Snapshot snapshot_;
  uint64_t requests_begun_ = 0;
  std::map<uint64_t, absl::Time> due_;
  std::set<std::pair<absl::Time, uint64_t>> by_due_;
};

}  // namespace weir

#endif  // WEIR_INTERPOSER_TENANT_NOTES_H_
