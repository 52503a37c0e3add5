#ifndef WEIR_INTERPOSER_MEMORY_BUDGET_H_
#define WEIR_INTERPOSER_MEMORY_BUDGET_H_

#include <atomic>
#include <cstdint>

#include "base/wakeup.h"

namespace weir {

// The device memory that a tenant has allocated, under both APIs, and its limit. Thread-safe.
//
// The limit outlasts the daemon: a program that has sized itself should not see the device change.
class MemoryBudget {
 public:
  // Signals `changed` when used() has changed since the last call of Take.
  explicit MemoryBudget(Wakeup& changed);

  // The limit as the environment gives it, which holds until a daemon answers. Zero: none.
  static uint64_t LimitAtStart();

  // Zero: none. In a process that has only just joined, waits for the daemon's first answer.
  uint64_t limit() const;
  uint64_t used() const { return used_.load(); }

  // False, and nothing is charged, if that would pass the limit.
  [[nodiscard]] bool Charge(uint64_t bytes);
  void Refund(uint64_t bytes);
  // The program has been told that an allocation failed, because of the limit.
  void NoteRefusal();

  // The tenant's side.
  void SetLimit(uint64_t bytes) { limit_.store(bytes); }
  // The daemon has answered, or has proved absent.
  void MarkLimitKnown() { limit_known_.store(true); }
  bool changed() const { return changed_.load(); }
  bool has_refused() const { return refused_.load(); }
  uint64_t Take();

 private:
  void Changed();

  Wakeup& wakeup_;
  std::atomic<uint64_t> limit_;
  std::atomic<uint64_t> used_{0};
  std::atomic<bool> limit_known_{false};
  std::atomic<bool> changed_{false};
  std::atomic<bool> refused_{false};
};

}  // namespace weir

#endif  // WEIR_INTERPOSER_MEMORY_BUDGET_H_
