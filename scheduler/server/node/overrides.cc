#include "scheduler/server/node/overrides.h"

#include <algorithm>
#include <utility>
#include "scheduler/server/log.h"

namespace weir {

Overrides::Overrides(SavedState state, Writer write)
    : state_(state), on_disk_(std::move(state)), write_(std::move(write)) {}

Override Overrides::Find(const std::string& job) const {
  const auto found = state_.jobs.find(job);
  return found != state_.jobs.end() ? found->second.order : Override{};
}

std::optional<std::string> Overrides::BoundJob(const ProcessId& process) const {
  for (const auto& [name, job] : state_.jobs) {
    const bool by_admin = job.order.held_by_admin || !job.order.admin_terms.empty();
    if (by_admin && job.members.contains(process)) return name;
  }
  return {};
}

int Overrides::Count(const std::string& prefix) const {
  return static_cast<int>(std::ranges::count_if(state_.jobs, [&](const auto& job) {
    return job.first.starts_with(prefix) && std::ranges::any_of(job.second.members, IsAlive);
  }));
}

void Overrides::Enter(const std::string& job, const ProcessId& process) {
  const auto found = state_.jobs.find(job);
  if (found == state_.jobs.end()) return;
  std::set<ProcessId>& members = found->second.members;
  if (std::ranges::none_of(members, IsAlive)) {
    state_.jobs.erase(found);
    on_disk_.jobs.erase(job);
  } else if (members.insert(process).second) {
    Save([](const absl::Status& status) {
      if (!status.ok()) Log(std::string(status.message()));
    });
  }
}

void Overrides::Put(const std::string& job, const Override& order,
                    const std::set<ProcessId>& members, Saved saved) {
  state_.jobs[job].order = order;
  state_.jobs[job].members.insert(members.begin(), members.end());
  Save(std::move(saved));
}

void Overrides::PutPolicy(PolicyChoice choice, Saved saved) {
  state_.policy = std::move(choice);
  Save(std::move(saved));
}

void Overrides::Save(Saved saved) {
  unwritten_.push_back(std::move(saved));
  StartWrite();
}

void Overrides::StartWrite() {
  if (unwritten_.empty() || std::exchange(writing_, true)) return;
  for (auto& [name, job] : state_.jobs) std::erase_if(job.members, std::not_fn(IsAlive));
  std::erase_if(state_.jobs, [](const auto& job) {
    return job.second.order == Override{} || job.second.members.empty();
  });
  worker_.Post([this, state = state_, waiting = std::exchange(unwritten_, {})]() mutable {
    const absl::Status status = write_(state);
    const MutexLock lock(scheduling_mutex);
    FinishWrite(status, std::move(state), std::move(waiting));
  });
}

void Overrides::FinishWrite(const absl::Status& status, SavedState written,
                            std::vector<Saved> waiting) {
  if (status.ok()) {
    on_disk_ = std::move(written);
  } else {
    // Later changes were made on top of these, and fall with them.
    Undo();
    std::ranges::move(unwritten_, std::back_inserter(waiting));
    unwritten_.clear();
  }
  writing_ = false;
  for (const Saved& saved : waiting) saved(status);
  StartWrite();
}

// Processes that have joined a job meanwhile stay its members.
void Overrides::Undo() {
  for (auto& [name, job] : on_disk_.jobs) job.members.merge(state_.jobs[name].members);
  state_ = on_disk_;
}

}  // namespace weir
