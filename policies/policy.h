// A policy is a pure function from a snapshot of one device to a ranking of its jobs. The core
// calls it whenever something there changes, on the core's own thread, and it must not block.
//
// A policy only ranks. The core runs the busy jobs of the highest rank, shares the device by weight
// within a rank, and enforces holds, caps, floors, jobs and the slice rules whatever the answer.
// Rank idle jobs too: the top rank is prepared for in advance, so that it starts with no message.

#ifndef WEIR_POLICIES_POLICY_H_
#define WEIR_POLICIES_POLICY_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "policies/terms.h"

namespace weir {

// One job on one device. A job that an operator holds is left out.
struct Contender {
  // Stays the same for as long as the job has a tenant.
  uint64_t job = 0;
  // Where its tenants differ: the highest priority and weight, the lowest cap and deadline.
  Terms terms;
  int nice = 0;
  // The most that its owner may claim.
  int highest_priority = 0;

  bool busy = false;
  // It has lately wanted the device nearly all the time.
  bool greedy = false;
  // Device time since it joined.
  absl::Duration served;

  // A burst lasts from idle to idle, or is one marked request. This is when the current one should
  // be complete, and the device time that it has had.
  absl::Time due = absl::InfiniteFuture();
  absl::Duration burst_served;
  // Device time of its last few bursts. Zero until one has ended.
  absl::Duration median_burst;
  absl::Duration longest_burst;
};

struct Snapshot {
  absl::Time now;
  std::string_view device;
  std::span<const Contender> contenders;
};

struct Placement {
  // Far wider than terms allow, and narrow enough for the core's arithmetic.
  static constexpr double kLeastWeight = 1e-6;
  static constexpr double kMostWeight = 1e6;

  // Higher runs first. Equal ranks form a tier.
  double rank = 0;
  double weight = 1;
};

struct Decision {
  // One for each contender, in the snapshot's order.
  std::vector<Placement> placements = {};
  // When to be asked again though nothing has happened.
  absl::Time reconsider_at = absl::InfiniteFuture();
  // The policy reads bursts, so tenants must report their ends promptly even where nobody waits.
  bool reads_bursts = false;
  // The weights count as they are, even where that lets one user's many jobs crowd out another's.
  bool ignores_owners = false;
  // If set, or if the answer makes no sense, the default policy takes the device over.
  std::string failure = {};
};

// Why these are no answer for so many jobs. Empty if they are.
std::string FaultOf(std::span<const Placement> placements, size_t jobs);

// One that decides elsewhere answers with its latest ranking at once, and calls Core::Reconsider
// when a newer one arrives.
struct Policy {
  std::string name;
  std::function<Decision(const Snapshot&)> decide;
};

// By a name such as "fair" or "edf:2", in any letter case.
std::optional<Policy> FindPolicy(std::string_view name);
Policy DefaultPolicy();

struct PolicyInfo {
  const char* name;
  const char* summary;
  Decision (*decide)(const Snapshot& snapshot, int parameter);
  // Whether NAME:K may give a parameter, which is otherwise 1.
  bool takes_parameter = false;
};

// The default comes first.
std::span<const PolicyInfo> BuiltInPolicies();

}  // namespace weir

#endif  // WEIR_POLICIES_POLICY_H_
