#include "interposer/memory/charge.h"

#include <algorithm>

namespace weir {

Charge::~Charge() {
  for (MemoryBudget* budget : budgets_) budget->Refund(bytes_);
}

bool Charge::AddTo(MemoryBudget& budget) {
  if (std::ranges::count(budgets_, &budget) > 0) return true;
  if (!budget.Charge(bytes_)) return false;
  budgets_.push_back(&budget);
  return true;
}

}  // namespace weir
