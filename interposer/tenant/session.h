#ifndef WEIR_INTERPOSER_TENANT_SESSION_H_
#define WEIR_INTERPOSER_TENANT_SESSION_H_

#include <string>

#include "absl/time/time.h"
#include "interposer/link/abi.h"
#include "interposer/tenant/memory_budget.h"
#include "interposer/tenant/notes.h"

namespace weir {

// A tenant's stream to the daemon: connects, reconnects, and sends what the protocol says is due.
// Once made, only the reporter thread uses it.
class Session {
 public:
  Session(link::Hello hello, link::Listener& listener);

  bool connected() const { return channel_ != nullptr; }

  // After Listener::OnLost.
  void Drop();

  // Returns when it wants to be called again.
  absl::Time Update(absl::Time now, link::Attend attend, link::Report report,
                    const Notes::Snapshot& notes, MemoryBudget& memory);

 private:
  void Connect(absl::Time now, link::Attend attend);

  const std::string socket_path_;
  const link::Terms terms_at_start_;
  link::Hello hello_;
  link::Listener& listener_;

  link::Channel* channel_ = nullptr;
  absl::Time connect_at_ = absl::InfinitePast();
  link::Report sent_;
  absl::Time sent_at_ = absl::InfinitePast();
};

}  // namespace weir

#endif  // WEIR_INTERPOSER_TENANT_SESSION_H_
