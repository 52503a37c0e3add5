#include "scheduler/server/wire.h"

namespace weir {

std::string Clip(const std::string& text) { return text.substr(0, 256); }

Claim Decode(const WireTerms& terms) {
  constexpr size_t kMostTerms = 16;
  Claim claim;
  for (const proto::Term& term : terms) {
    if (claim.size() < kMostTerms) claim[Clip(term.name())] = Clip(term.value());
  }
  return claim;
}

void Encode(const Claim& claim, WireTerms& terms) {
  for (const auto& [name, value] : claim) {
    proto::Term& term = *terms.Add();
    term.set_name(name);
    term.set_value(value);
  }
}

Report Decode(const proto::Report& report) {
  Report out;
  out.busy = report.busy();
  out.quiet = report.quiet();
  out.can_slice = report.abilities().slice();
  out.can_freeze = report.abilities().freeze();
  if (report.has_request()) {
    const proto::Request& request = report.request();
    out.request.emplace().serial = request.serial();
    if (request.has_remaining_us())
      out.request->remaining = absl::Microseconds(request.remaining_us());
  }
  return out;
}

proto::Grant Encode(const Grant& grant) {
  proto::Grant out;
  out.set_serial(grant.serial);
  out.set_hold(grant.hold);
  out.set_freeze(grant.freeze);
  out.set_confirm(grant.confirm);
  out.set_confirm_lazily(grant.confirm_lazily);
  out.set_prompt(grant.prompt);
  out.set_batch_us(absl::ToInt64Microseconds(grant.batch));
  out.set_slice_us(absl::ToInt64Microseconds(grant.slice));
  out.set_lease_ms(absl::ToInt64Milliseconds(grant.lease));
  out.set_memory_bytes(grant.memory);
  return out;
}

}  // namespace weir
