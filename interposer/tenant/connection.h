#ifndef WEIR_INTERPOSER_TENANT_CONNECTION_H_
#define WEIR_INTERPOSER_TENANT_CONNECTION_H_

#include <string>

#include "absl/time/time.h"
#include "interposer/link/abi.h"

namespace weir {

// A tenant's stream to the daemon, made anew whenever it is lost. Once constructed, only the
// reporter thread uses it.
class Connection {
 public:
  Connection(Hello hello, link::Listener& listener);

  bool connected() const { return channel_ != nullptr; }
  // When to call TryConnect again.
  absl::Time retry_at() const { return connected() ? absl::InfiniteFuture() : retry_at_; }

  // Returns whether a new stream has begun. `attend` is null if the link library is missing.
  bool TryConnect(absl::Time now, link::Attend attend);
  // After Listener::OnLost.
  void Drop();

  // Puts the program's hints in place of the terms that it started with. An empty one withdraws its
  // term.
  void SetHints(const Claim& hints);
  void Send(const Report& report) { channel_->Send(report); }

 private:
  const std::string socket_path_;
  const Claim terms_at_start_;
  Hello hello_;
  link::Listener& listener_;

  link::Channel* channel_ = nullptr;
  absl::Time retry_at_ = absl::InfinitePast();
};

}  // namespace weir

#endif  // WEIR_INTERPOSER_TENANT_CONNECTION_H_
