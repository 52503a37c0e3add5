#include "scheduler/server/log.h"

#include <utility>
#include "base/system.h"
#include "base/worker.h"

namespace weir {

void Log(std::string message) {
  constexpr size_t kMostWaiting = 1000;
  static Worker& writer = *new Worker;
  if (writer.backlog() < kMostWaiting) writer.Post([line = std::move(message)] { Say(line); });
}

}  // namespace weir
