#include "interposer/tenant/session.h"

#include <utility>

#include "interposer/tenant/settings.h"
#include "interposer/tenant/socket.h"

namespace weir {
namespace {

constexpr absl::Duration kHeartbeat = absl::Milliseconds(200);
constexpr absl::Duration kReconnect = absl::Milliseconds(500);

link::Terms WithHints(link::Terms terms, const link::Terms& hints) {
  for (const auto& [name, value] : hints) terms[name] = value;
  std::erase_if(terms, [](const auto& term) { return term.second.empty(); });
  return terms;
}

}  // namespace

Session::Session(link::Hello hello, link::Listener& listener)
    : socket_path_(SocketPath()),
      terms_at_start_(hello.terms),
      hello_(std::move(hello)),
      listener_(listener) {}

void Session::Drop() { std::exchange(channel_, nullptr)->Drop(); }

void Session::Connect(absl::Time now, link::Attend attend) {
  connect_at_ = now + kReconnect;
  sent_at_ = absl::InfinitePast();
  const int socket = attend != nullptr ? ConnectTo(socket_path_) : -1;
  if (socket >= 0) channel_ = attend(socket, hello_, &listener_);
}

absl::Time Session::Update(absl::Time now, link::Attend attend, link::Report report,
                           const Notes::Snapshot& notes, MemoryBudget& memory) {
  if (!notes.terms.empty()) {
    link::Terms terms = WithHints(terms_at_start_, notes.terms);
    if (connected() && terms != hello_.terms) channel_->Reclaim(terms);
    hello_.terms = std::move(terms);
  }
  if (!connected() && now >= connect_at_) Connect(now, attend);
  if (!connected()) return connect_at_;

  report.abilities.unknown_calls = notes.unknown_calls;
  report.request = notes.request;
  if (notes.due != absl::InfiniteFuture()) {
    report.remaining_us = absl::ToInt64Microseconds(notes.due - now);
  }
  const auto keeps_talking = [&] { return report.busy || report.request != 0 || memory.changed(); };
  const bool changed = sent_at_ == absl::InfinitePast() || report.busy != sent_.busy ||
                       report.quiet != sent_.quiet || report.request != sent_.request ||
                       report.abilities != sent_.abilities;
  if (changed || (keeps_talking() && now >= sent_at_ + kHeartbeat)) {
    report.memory_bytes = memory.Take();
    channel_->Send(report);
    sent_ = report;
    sent_at_ = now;
  }
  return keeps_talking() ? sent_at_ + kHeartbeat : absl::InfiniteFuture();
}

}  // namespace weir
