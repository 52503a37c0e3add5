#include "scheduler/server/node/state_file.h"

#include <fcntl.h>
#include <google/protobuf/util/json_util.h>
#include <cstdio>
#include <utility>
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/quantity.h"
#include "base/system.h"
#include "proto/codec.h"
#include "proto/control.pb.h"

namespace weir {
namespace {

absl::StatusOr<proto::SavedOverrides> Parse(const std::string& path) {
  const absl::StatusOr<std::string> json = ReadFile(path);
  WEIR_RETURN_IF_ERROR(json.status());
  proto::SavedOverrides saved;
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  if (!google::protobuf::util::JsonStringToMessage(*json, &saved, options).ok()) {
    return absl::DataLossError(path + " is damaged");
  }
  return saved;
}

Claim ReadTerms(const WireTerms& saved) {
  Claim terms = Decode(saved);
  if (terms.contains("memory")) terms["memory"] = WithUnitOfBytes(terms["memory"]);
  return terms;
}

}  // namespace

StateFile::StateFile(std::string path)
    : path_(std::move(path)), boot_id_(ReadFile("/proc/sys/kernel/random/boot_id").value_or("")) {
  absl::StripAsciiWhitespace(&boot_id_);
}

SavedState StateFile::Read() const {
  const absl::StatusOr<proto::SavedOverrides> saved = Parse(path_);
  if (!saved.ok() && !absl::IsNotFound(saved.status())) {
    std::rename(path_.c_str(), (path_ + ".bad").c_str());
    Say(absl::StrCat(saved.status().message(), "; starting with no holds or overrides"));
  }
  SavedState state;
  if (!saved.ok() || saved->boot_id() != boot_id_) return state;
  state.policy = {saved->policy(), saved->policy_instead_of()};
  for (const proto::SavedOverrides::Entry& entry : saved->entries()) {
    SavedState::Job& job = state.jobs[entry.job()];
    job.members.insert({entry.pid(), entry.start_time()});
    job.order = {entry.held(), entry.held_by_admin(), ReadTerms(entry.terms()),
                 ReadTerms(entry.admin_terms())};
  }
  return state;
}

absl::Status StateFile::Write(const SavedState& state) const {
  proto::SavedOverrides saved;
  saved.set_boot_id(boot_id_);
  saved.set_policy(state.policy.name);
  saved.set_policy_instead_of(state.policy.instead_of);
  for (const auto& [name, job] : state.jobs) {
    for (const ProcessId& member : job.members) {
      proto::SavedOverrides::Entry& entry = *saved.add_entries();
      entry.set_pid(member.pid);
      entry.set_start_time(member.start_time);
      entry.set_job(name);
      entry.set_held(job.order.held);
      entry.set_held_by_admin(job.order.held_by_admin);
      *entry.mutable_terms() = Encode(job.order.terms);
      *entry.mutable_admin_terms() = Encode(job.order.admin_terms);
    }
  }
  std::string json;
  if (!google::protobuf::util::MessageToJsonString(saved, &json).ok()) {
    return absl::InternalError("cannot encode " + path_);
  }

  // No fsync: after a crash of the machine the file is void anyway.
  const std::string draft = path_ + ".new";
  unlink(draft.c_str());
  const Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || write(file.get(), json.data(), json.size()) != std::ssize(json) ||
      std::rename(draft.c_str(), path_.c_str()) != 0) {
    return SystemError("cannot write " + path_);
  }
  return absl::OkStatus();
}

}  // namespace weir
