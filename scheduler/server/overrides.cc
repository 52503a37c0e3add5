#include "scheduler/server/overrides.h"

#include <fcntl.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/system.h"
#include "proto/codec.h"
#include "proto/control.pb.h"

namespace weir {

Overrides::Overrides(std::string path)
    : path_(std::move(path)), boot_id_(ReadFile("/proc/sys/kernel/random/boot_id").value_or("")) {
  absl::StripAsciiWhitespace(&boot_id_);
  if (const absl::Status status = Load(); !status.ok() && !absl::IsNotFound(status)) {
    std::rename(path_.c_str(), (path_ + ".bad").c_str());
    Say(absl::StrCat(status.message(), "; starting with no holds or overrides"));
  }
}

absl::Status Overrides::Load() {
  const absl::StatusOr<std::string> json = ReadFile(path_);
  if (!json.ok()) return json.status();
  proto::SavedOverrides saved;
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  if (!google::protobuf::util::JsonStringToMessage(*json, &saved, options).ok()) {
    return absl::DataLossError(path_ + " is damaged");
  }
  if (saved.boot_id() != boot_id_) return absl::OkStatus();
  policy_ = {saved.policy(), saved.policy_instead_of()};
  for (const proto::SavedOverrides::Entry& entry : saved.entries()) {
    Entry& job = jobs_[entry.job()];
    job.members.insert({entry.pid(), entry.start_time()});
    job.order = {entry.held(), entry.held_by_admin(), Decode(entry.terms()),
                 Decode(entry.admin_terms())};
  }
  return absl::OkStatus();
}

absl::Status Overrides::Save() {
  proto::SavedOverrides saved;
  saved.set_boot_id(boot_id_);
  saved.set_policy(policy_.name);
  saved.set_policy_instead_of(policy_.instead_of);
  std::erase_if(jobs_, [](const auto& job) {
    return job.second.order == Override{} || std::ranges::none_of(job.second.members, IsAlive);
  });
  for (auto& [name, job] : jobs_) {
    std::erase_if(job.members, std::not_fn(IsAlive));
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

Override Overrides::Enter(const std::string& job, const ProcessId& process) {
  const auto found = jobs_.find(job);
  if (found == jobs_.end()) return {};
  std::set<ProcessId>& members = found->second.members;
  if (std::ranges::none_of(members, IsAlive)) {
    jobs_.erase(found);
  } else if (members.insert(process).second) {
    if (const absl::Status status = Save(); !status.ok()) Say(status.message());
  }
  return Find(job);
}

Override Overrides::Find(const std::string& job) const {
  const auto found = jobs_.find(job);
  return found != jobs_.end() ? found->second.order : Override{};
}

std::optional<std::string> Overrides::BoundJob(const ProcessId& process) const {
  for (const auto& [name, job] : jobs_) {
    const bool by_admin = job.order.held_by_admin || !job.order.admin_terms.empty();
    if (by_admin && job.members.contains(process)) return name;
  }
  return {};
}

int Overrides::Count(const std::string& prefix) const {
  return static_cast<int>(std::ranges::count_if(jobs_, [&](const auto& job) {
    return job.first.starts_with(prefix) && std::ranges::any_of(job.second.members, IsAlive);
  }));
}

absl::Status Overrides::Put(const std::string& job, const Override& order,
                            const std::set<ProcessId>& members) {
  const Entry before = jobs_[job];
  jobs_[job].order = order;
  jobs_[job].members.insert(members.begin(), members.end());
  absl::Status status = Save();
  if (!status.ok()) jobs_[job] = before;
  return status;
}

absl::Status Overrides::PutPolicy(PolicyChoice choice) {
  const PolicyChoice before = std::exchange(policy_, std::move(choice));
  absl::Status status = Save();
  if (!status.ok()) policy_ = before;
  return status;
}

}  // namespace weir
