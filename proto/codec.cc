#include "proto/codec.h"

namespace weir {
namespace {

constexpr size_t kMostTerms = 16;
constexpr size_t kMostUnknownCalls = 16;

}  // namespace

std::string Clip(const std::string& text) { return text.substr(0, 256); }

WireTerms Encode(const Claim& claim) {
  WireTerms terms;
  for (const auto& [name, value] : claim) {
    proto::Term& term = *terms.Add();
    term.set_name(name);
    term.set_value(value);
  }
  return terms;
}

Claim Decode(const WireTerms& terms) {
  Claim claim;
  for (const proto::Term& term : terms) {
    if (claim.size() < kMostTerms) claim[Clip(term.name())] = Clip(term.value());
  }
  return claim;
}

proto::Hello Encode(const Hello& hello) {
  proto::Hello out;
  out.set_device_id(hello.device_id);
  out.set_device_name(hello.device_name);
  out.set_device_memory_bytes(hello.device_memory_bytes);
  out.set_name(hello.name);
  out.set_job(hello.job);
  *out.mutable_terms() = Encode(hello.terms);
  return out;
}

Hello Decode(const proto::Hello& hello) {
  return {.device_id = Clip(hello.device_id()),
          .device_name = Clip(hello.device_name()),
          .device_memory_bytes = hello.device_memory_bytes(),
          .name = Clip(hello.name()),
          .job = Clip(hello.job()),
          .terms = Decode(hello.terms())};
}

proto::Report Encode(const Report& report) {
  proto::Report out;
  out.set_busy(report.busy);
  out.set_quiet(report.quiet);
  out.set_launches(report.launches);
  out.set_commands(report.commands);
  out.set_memory_bytes(report.memory_bytes);
  proto::Abilities& abilities = *out.mutable_abilities();
  abilities.set_slice(report.abilities.slice);
  abilities.set_freeze(report.abilities.freeze);
  abilities.set_note(report.abilities.note);
  for (const std::string& call : report.abilities.unknown_calls) abilities.add_unknown_calls(call);
  if (const auto& request = report.request) {
    out.mutable_request()->set_serial(request->serial);
    if (request->remaining) {
      out.mutable_request()->set_remaining_us(absl::ToInt64Microseconds(*request->remaining));
    }
  }
  return out;
}

Report Decode(const proto::Report& report) {
  const proto::Abilities& abilities = report.abilities();
  Report out{.busy = report.busy(),
             .quiet = report.quiet(),
             .launches = report.launches(),
             .commands = report.commands(),
             .memory_bytes = report.memory_bytes(),
             .abilities = {abilities.slice(), abilities.freeze(), Clip(abilities.note())}};
  for (const std::string& call : abilities.unknown_calls()) {
    std::vector<std::string>& kept = out.abilities.unknown_calls;
    if (kept.size() < kMostUnknownCalls) kept.push_back(Clip(call));
  }
  if (report.has_request()) {
    out.request = {.serial = report.request().serial()};
    if (report.request().has_remaining_us()) {
      out.request->remaining = absl::Microseconds(report.request().remaining_us());
    }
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
  out.set_memory_bytes(grant.memory_bytes);
  return out;
}

Grant Decode(const proto::Grant& grant) {
  return {.serial = grant.serial(),
          .hold = grant.hold(),
          .freeze = grant.freeze(),
          .confirm = grant.confirm(),
          .confirm_lazily = grant.confirm_lazily(),
          .prompt = grant.prompt(),
          .batch = absl::Microseconds(grant.batch_us()),
          .slice = absl::Microseconds(grant.slice_us()),
          .lease = absl::Milliseconds(grant.lease_ms()),
          .memory_bytes = grant.memory_bytes()};
}

}  // namespace weir
