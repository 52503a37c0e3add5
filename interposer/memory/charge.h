#ifndef WEIR_INTERPOSER_MEMORY_CHARGE_H_
#define WEIR_INTERPOSER_MEMORY_CHARGE_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "interposer/memory/budget.h"

namespace weir {

// The bytes of one allocation, charged to the budgets of one or more devices until this is
// destroyed.
class Charge {
 public:
  explicit Charge(uint64_t bytes = 0) : bytes_(bytes) {}
  Charge(Charge&& other) noexcept
      : bytes_(other.bytes_), budgets_(std::exchange(other.budgets_, {})) {}
  Charge& operator=(Charge&&) = delete;
  ~Charge();

  uint64_t bytes() const { return bytes_; }

  // False, and nothing changes, if that would pass the budget's limit. A budget is charged once,
  // however often it is named.
  [[nodiscard]] bool AddTo(MemoryBudget& budget);

 private:
  const uint64_t bytes_;
  std::vector<MemoryBudget*> budgets_;
};

}  // namespace weir

#endif  // WEIR_INTERPOSER_MEMORY_CHARGE_H_
