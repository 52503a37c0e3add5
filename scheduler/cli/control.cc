#include <cstdio>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "scheduler/base/system.h"
#include "scheduler/base/text.h"
#include "scheduler/cli/client.h"
#include "scheduler/cli/commands.h"
#include "scheduler/server/wire.h"

namespace weir {
namespace {

proto::Target MakeTarget(pid_t pid) {
  proto::Target target;
  target.set_pid(pid);
  const std::string variables = ReadFile(absl::StrCat("/proc/", pid, "/environ")).value_or("");
  for (absl::string_view variable : absl::StrSplit(variables, '\0')) {
    if (absl::ConsumePrefix(&variable, "WEIR_JOB=")) target.set_job(std::string(variable));
  }
  return target;
}

}  // namespace

absl::Status Hold(pid_t pid, const std::string& timeout) {
  const absl::StatusOr<absl::Duration> limit = ParseDuration(timeout);
  if (!limit.ok() || *limit > absl::Minutes(10)) {
    return absl::InvalidArgumentError("bad timeout: expected a time from 0s to 10min, not '" +
                                      timeout + "'");
  }
  proto::HoldRequest request;
  *request.mutable_target() = MakeTarget(pid);
  request.set_timeout_ms(absl::ToInt64Milliseconds(*limit));
  proto::Done done;
  return CallDaemon("Hold", request, done, *limit + absl::Seconds(5));
}

absl::Status Release(pid_t pid) {
  proto::Done done;
  return CallDaemon("Release", MakeTarget(pid), done);
}

absl::Status Set(pid_t pid, Claim terms, bool reset) {
  if (terms.empty() && !reset) {
    return absl::InvalidArgumentError("no terms to set: see weir set --help");
  }
  if (reset) {
    for (const TermSpec& term : TermSpecs()) terms.emplace(term.name, "");
  }
  proto::SetRequest request;
  *request.mutable_target() = MakeTarget(pid);
  Encode(terms, *request.mutable_terms());
  proto::Done done;
  return CallDaemon("Set", request, done);
}

absl::Status ChoosePolicy(const std::string& name, bool reset) {
  proto::PolicyRequest request;
  request.set_reset(reset);
  request.set_name(name);
  proto::PolicyReply reply;
  absl::Status status = CallDaemon("Policy", request, reply);
  if (status.ok()) std::puts(Printable(reply.name()).c_str());
  return status;
}

absl::Status Reload() {
  proto::Done done;
  return CallDaemon("Reload", proto::ReloadRequest(), done, absl::Minutes(1));
}

}  // namespace weir
