#include "interposer/memory/budget.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/environment.h"
#include "base/quantity.h"

namespace weir {

MemoryBudget::MemoryBudget(Wakeup& changed) : wakeup_(changed), limit_(LimitAtStart()) {}

uint64_t MemoryBudget::LimitAtStart() {
  // `weir run` knows the class's limit too. Zero is none, and so counts as the highest.
  const uint64_t granted = std::strtoull(Variable("WEIR_MEMORY_BYTES").c_str(), nullptr, 10);
  const uint64_t claimed = BytesIn(Variable("WEIR_MEMORY")).value_or(0);
  return granted == 0 || claimed == 0 ? granted + claimed : std::min(granted, claimed);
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

void MemoryBudget::NoteRefusal() {
  if (!refused_.exchange(true)) wakeup_.Signal();
}

uint64_t MemoryBudget::Take() {
  changed_.store(false);
  return used_.load();
}

void MemoryBudget::Changed() {
  if (!changed_.exchange(true)) wakeup_.Signal();
}

}  // namespace weir
