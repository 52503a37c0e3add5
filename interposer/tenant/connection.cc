#include "interposer/tenant/connection.h"

#include <utility>

#include "base/socket.h"

namespace weir {
namespace {

constexpr absl::Duration kRetry = absl::Milliseconds(500);

}  // namespace

Connection::Connection(Hello hello, link::Listener& listener)
    : socket_path_(SocketPath()),
      terms_at_start_(hello.terms),
      hello_(std::move(hello)),
      listener_(listener) {}

bool Connection::TryConnect(absl::Time now, link::Attend attend) {
  if (now < retry_at()) return false;
  retry_at_ = now + kRetry;
  Fd socket = attend != nullptr ? weir::TryConnect(socket_path_) : Fd();
  if (socket) channel_ = attend(socket.Release(), hello_, &listener_);
  return connected();
}

void Connection::Drop() { std::exchange(channel_, nullptr)->Drop(); }

void Connection::SetHints(const Claim& hints) {
  if (hints.empty()) return;
  Claim terms = terms_at_start_;
  for (const auto& [name, value] : hints) terms[name] = value;
  std::erase_if(terms, [](const auto& term) { return term.second.empty(); });
  if (connected() && terms != hello_.terms) channel_->Reclaim(terms);
  hello_.terms = std::move(terms);
}

}  // namespace weir
