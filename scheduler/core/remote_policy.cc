#include "scheduler/core/remote_policy.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

namespace weir {
namespace {

constexpr size_t kLongestName = 64;
constexpr absl::Duration kSoonestQuestion = absl::Milliseconds(1);
constexpr absl::Duration kLatestQuestion = absl::Milliseconds(100);
// Tenants name the devices, and the core does not say when one is gone.
constexpr size_t kMostDevices = 1024;

// Times served change all the while, so they alone are no reason to ask.
bool LooksTheSame(const Contender& one, const Contender& other) {
  const auto state = [](const Contender& job) {
    return std::tie(job.job, job.terms, job.nice, job.highest_priority, job.busy, job.greedy,
                    job.due);
  };
  return state(one) == state(other);
}

double Seconds(absl::Time time) { return absl::ToDoubleSeconds(time - absl::UnixEpoch()); }

proto::Snapshot Encode(const Snapshot& snapshot) {
  proto::Snapshot out;
  out.set_now(Seconds(snapshot.now));
  out.set_device(std::string(snapshot.device));
  for (const Contender& contender : snapshot.contenders) {
    proto::Job& job = *out.add_jobs();
    job.set_id(contender.job);
    job.set_priority(contender.terms.priority);
    job.set_weight(contender.terms.weight);
    job.set_cap(contender.terms.cap);
    job.set_deadline(absl::ToDoubleSeconds(contender.terms.deadline));
    job.set_nice(contender.nice);
    job.set_highest_priority(contender.highest_priority);
    job.set_busy(contender.busy);
    job.set_greedy(contender.greedy);
    job.set_served(absl::ToDoubleSeconds(contender.served));
    job.set_due(Seconds(contender.due));
    job.set_burst_served(absl::ToDoubleSeconds(contender.burst_served));
    job.set_median_burst(absl::ToDoubleSeconds(contender.median_burst));
    job.set_longest_burst(absl::ToDoubleSeconds(contender.longest_burst));
  }
  return out;
}

// A weight that the answer leaves out is that of the job's terms.
std::vector<Placement> Decode(const proto::Answer& answer, std::span<const Contender> asked) {
  std::vector<Placement> placements;
  for (const proto::Placement& placement : answer.placements()) {
    const size_t at = placements.size();
    const double own = at < asked.size() ? asked[at].terms.weight : 1;
    placements.push_back({placement.rank(), placement.has_weight() ? placement.weight() : own});
  }
  return placements;
}

// Other messages hold the name as UTF-8, so it is cut between two characters.
std::string NameOf(const proto::Answer::Hello& hello) {
  const std::string& name = hello.name();
  size_t size = std::min(name.size(), kLongestName);
  while (size > 0 && (name[size] & 0xc0) == 0x80) --size;
  return size == 0 ? "external" : "external:" + name.substr(0, size);
}

}  // namespace

RemotePolicy::RemotePolicy(const proto::Answer::Hello& hello,
                           std::function<void(const proto::Snapshot&)> ask)
    : name_(NameOf(hello)), ask_(std::move(ask)) {}

Policy RemotePolicy::AsPolicy() { return {name_, std::bind_front(&RemotePolicy::Decide, this)}; }

Decision RemotePolicy::Decide(const Snapshot& snapshot) {
  if (!failure_.empty()) return {.failure = failure_};
  if (devices_.size() > kMostDevices) {
    std::erase_if(devices_, [](const auto& entry) { return !entry.second.waiting; });
  }
  Dialogue& device = devices_[std::string(snapshot.device)];
  if (!device.waiting && (snapshot.now >= device.ask_again_at ||
                          !std::ranges::equal(snapshot.contenders, device.asked, LooksTheSame))) {
    device.asked.assign(snapshot.contenders.begin(), snapshot.contenders.end());
    device.asked_at = snapshot.now;
    device.waiting = true;
    open_.emplace_back(snapshot.device);
    ask_(Encode(snapshot));
  }

  Decision decision;
  if (device.placements.empty()) {
    decision = DefaultPolicy().decide(snapshot);
  } else {
    double lowest = HUGE_VAL;
    for (const auto& [job, placement] : device.placements)
      lowest = std::min(lowest, placement.rank);
    for (const Contender& job : snapshot.contenders) {
      const auto found = device.placements.find(job.job);
      decision.placements.push_back(
          found != device.placements.end() ? found->second : Placement{lowest, job.terms.weight});
    }
  }
  decision.reads_bursts = true;
  if (!device.waiting) decision.reconsider_at = device.ask_again_at;
  return decision;
}

std::string RemotePolicy::Hear(absl::Time now, const proto::Answer& answer) {
  if (open_.empty()) {
    Fail("it answered when nothing was asked");
    return "";
  }
  std::string id = std::move(open_.front());
  open_.pop_front();
  Dialogue& device = devices_.at(id);
  device.waiting = false;
  const std::vector<Placement> placements = Decode(answer, device.asked);
  std::string fault = FaultOf(placements, device.asked.size());
  if (fault.empty() && std::isnan(answer.reconsider_in())) {
    fault = "it gave a time that is not a number";
  }
  if (!fault.empty()) {
    Fail(fault);
    return id;
  }
  device.placements.clear();
  for (size_t at = 0; at < placements.size(); ++at) {
    device.placements[device.asked[at].job] = placements[at];
  }
  const absl::Duration wish =
      answer.has_reconsider_in() ? absl::Seconds(answer.reconsider_in()) : kLatestQuestion;
  device.ask_again_at = now + std::clamp(wish, kSoonestQuestion, kLatestQuestion);
  return id;
}

absl::Time RemotePolicy::waiting_since() const {
  return open_.empty() ? absl::InfiniteFuture() : devices_.at(open_.front()).asked_at;
}

void RemotePolicy::Fail(const std::string& cause) {
  if (failure_.empty()) failure_ = cause;
}

}  // namespace weir
