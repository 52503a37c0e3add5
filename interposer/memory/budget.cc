#include "interposer/memory/budget.h"

#include <unistd.h>

#include <cstdlib>

namespace weir {

MemoryBudget::MemoryBudget(Wakeup& changed) : wakeup_(changed), limit_(LimitAtStart()) {}

uint64_t MemoryBudget::LimitAtStart() {
  const char* digits = std::getenv("WEIR_MEMORY_BYTES");
  return digits != nullptr ? std::strtoull(digits, nullptr, 10) : 0;
}

uint64_t MemoryBudget::limit() const {
  // It is known within the tenant's first lease, whatever the daemon does.
  while (!limit_known_.load()) usleep(200);
  return limit_.load();
}

bool MemoryBudget::Charge(uint64_t bytes) {
  const uint64_t most = limit();
  uint64_t used = used_.load();
  do {
    if (most != 0 && bytes > 0 && (bytes > most || used > most - bytes)) return false;
  } while (!used_.compare_exchange_weak(used, used + bytes));
  Changed();
  return true;
}

void MemoryBudget::Refund(uint64_t bytes) {
  used_.fetch_sub(bytes);
  Changed();
}

uint64_t MemoryBudget::Take() {
  changed_.store(false);
  return used_.load();
}

void MemoryBudget::Changed() {
  if (!changed_.exchange(true)) wakeup_.Signal();
}

}  // namespace weir
