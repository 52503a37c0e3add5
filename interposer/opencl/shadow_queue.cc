#include "interposer/opencl/shadow_queue.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace weir::opencl {
namespace {

// A window that makes no progress grows by a batch in each of these periods.
constexpr absl::Duration kWidenOutOfOrder = absl::Milliseconds(100);
constexpr absl::Duration kWidenRaced = absl::Milliseconds(5);

// A command that has run this long may be waiting for the very thread that waits for the gates.
constexpr absl::Duration kStuck = absl::Milliseconds(500);

// What takes longer, with nothing known to wait for, is taken to wait for the commands before it.
constexpr absl::Duration kLongestMarker = absl::Milliseconds(20);
constexpr absl::Duration kLongestTransfer = absl::Seconds(1);

// As if held, a queue runs only what is certainly past its gates.
constexpr Pace kHeld{.held = true, .batch = {}};

bool Ended(const EventRef& event) { return event == nullptr || event->done; }

bool Ended(const Run& run) {
  return !run.in_call && Ended(run.last) && (!run.gate || Ended(run.gate->barrier));
}

void Extend(std::vector<Polls::Chain>& chains, bool new_chain, const EventRef& event) {
  if (Ended(event)) return;
  if (new_chain) chains.emplace_back();
  chains.back().push_back(event);
}

}  // namespace

int ShadowQueue::BatchSize(const Pace& pace) const { return cost_.CommandsIn(pace.batch); }

bool ShadowQueue::BatchHasRoom(const Pace& pace) const {
  if (closed_.empty()) return !pace.held && in_batch_ < BatchSize(pace);
  return !sealed_ && in_batch_ < std::max(BatchSize(pace), pace.least_gated);
}

// The most released commands with which another batch may still be released.
int64_t ShadowQueue::Window(const Pace& pace) const {
  // A second batch hides the time that it takes to open a gate. Beneath a higher tenant that is not
  // worth the wait for a second command, if one is several times as long as a batch should be.
  const bool single = pace.batch < absl::Milliseconds(1) && cost_.CommandsIn(4 * pace.batch) == 1;
  int64_t batches = single ? 0 : 1;
  // A released command may be waiting for one behind a gate in a way that weir cannot see: on a
  // semaphore, by spinning, or by having lost a race with the gate. In order, it can only be the
  // last.
  if (raced()) {
    batches += stalled_ / kWidenRaced;
  } else if (!in_order_) {
    batches += stalled_ / kWidenOutOfOrder;
  }
  return batches * BatchSize(pace);
}

bool ShadowQueue::Blocked(const Run& run) const {
  if (run.needs.all_earlier && (open_.empty() || &run != &open_.front())) return true;
  return std::ranges::any_of(run.needs.events, [](const EventRef& event) { return !event->done; });
}

// On PoCL a marker and a blocking call wait for every earlier command, whatever their wait lists.
// Counted as running, they would keep a hold from being confirmed.
void ShadowQueue::NoticeLingering(Run& run, absl::Time now) const {
  const bool blocking = run.in_call && run.needs.apart;
  if (!(run.needs.instant || blocking) || Blocked(run)) return;
  run.ready_at = std::min(run.ready_at, now);
  if (now - run.ready_at >= (blocking ? kLongestTransfer : kLongestMarker)) {
    run.needs.all_earlier = true;
  }
}

int64_t ShadowQueue::UnblockedCommands() const {
  int64_t commands = 0;
  for (const Run& run : open_) commands += Blocked(run) ? 0 : run.commands;
  return commands;
}

bool ShadowQueue::NeedsGate(const Pace& pace, const Needs& needs) const {
  if (BatchHasRoom(pace)) return false;
  if (pace.held || !closed_.empty()) return true;
  if (released_ <= Window(pace)) return false;
  const bool independent = !in_order_ && needs.events.empty() && !needs.all_earlier && !barrier();
  return !independent || UnblockedCommands() > Window(pace);
}

Run& ShadowQueue::Add(const Pace& pace, Needs needs, absl::Time now) {
  const bool new_batch = closed_.empty() && !BatchHasRoom(pace);
  if (new_batch) in_batch_ = 0;
  return Append(closed_.empty() ? open_ : closed_, new_batch, std::move(needs), now);
}

Run& ShadowQueue::AddBehind(Gate gate, uint64_t since, Needs needs, absl::Time now) {
  gate.raced = in_call_ > 0 || calls_ != since;
  if (gate.raced) {
    for (std::list<Run>* runs : {&open_, &closed_}) {
      for (Run& run : *runs) {
        if (run.in_call || run.returned_at > since) run.maybe_behind = gate.serial;
      }
    }
  }
  in_batch_ = 0;
  sealed_ = false;
  last_key_ = gate.key;
  Run& run = Append(closed_, true, std::move(needs), now);
  run.gate = std::move(gate);
  return run;
}

Run& ShadowQueue::Append(std::list<Run>& runs, bool new_run, Needs needs, absl::Time now) {
  if (open_.empty() && closed_.empty()) {
    seen_at_ = progressed_at_ = now;
    was_running_ = &runs == &open_;
  }
  if (barrier()) needs.events.push_back(barrier_);
  needs.all_earlier = needs.all_earlier && !in_order_;
  // Of two calls that overlap, either may be the later in the queue.
  if (new_run || !in_order_ || runs.empty() || runs.back().in_call || runs.back().needs.apart ||
      needs.apart || !needs.events.empty()) {
    runs.emplace_back().needs = std::move(needs);
  }
  Run& run = runs.back();
  run.in_call = true;
  ++run.commands;
  ++in_call_;
  ++in_batch_;
  ++(&runs == &open_ ? released_ : backlog_);
  return run;
}

void ShadowQueue::Returned(Run& run, EventRef event, Chores& chores) {
  run.in_call = false;
  run.returned_at = ++calls_;
  --in_call_;
  if (event == nullptr) {
    // A call that failed waits for nothing, and what joins its run must not seem to.
    if (run.commands == 1) {
      for (EventRef& need : std::exchange(run.needs.events, {})) {
        chores.dropped.push_back(std::move(need));
      }
    }
    return;
  }
  if (run.last == nullptr && !run.needs.events.empty()) run.first = event;
  if (run.last != nullptr) chores.dropped.push_back(std::move(run.last));
  run.last = std::move(event);
}

void ShadowQueue::NoteBarrier(EventRef event, bool has_wait_list, Chores& chores) {
  chores.dropped.push_back(std::exchange(barrier_, std::move(event)));
  sealed_ = sealed_ || has_wait_list;
}

void ShadowQueue::ListPolls(bool deep, Polls& polls) const {
  if (in_order_) {
    polls.commands.emplace_back();
    polls.needs.emplace_back();
  }
  for (const Run& run : open_) {
    if (run.gate) Extend(polls.commands, !in_order_, run.gate->barrier);
    Extend(polls.commands, !in_order_, run.last);
    for (const EventRef& event : run.needs.events) Extend(polls.needs, !in_order_, event);
  }
  if (in_order_) return;
  for (const Run& run : closed_) {
    if (!deep && run.gate && &run != &closed_.front()) break;
    for (const EventRef& event : run.needs.events) Extend(polls.needs, true, event);
  }
}

void ShadowQueue::Retire(const Pace& pace, absl::Time now, bool sharp, Chores& chores) {
  const absl::Duration elapsed = now - std::exchange(seen_at_, now);
  if (was_running_) worked_ += elapsed;
  if (!pace.held && !open_.empty()) stalled_ += elapsed;

  int64_t ended = 0;
  for (auto run = open_.begin(); run != open_.end();) {
    if (Ended(*run)) {
      ended += run->commands;
      chores.retired.splice(chores.retired.end(), open_, run++);
    } else if (in_order_) {
      break;
    } else {
      NoticeLingering(*run++, now);
    }
  }
  if (barrier_ && barrier_->done) chores.dropped.push_back(std::move(barrier_));
  if (ended > 0) {
    released_ -= ended;
    if (sharp || !open_.empty()) cost_.Observe(ended, worked_);
    worked_ = stalled_ = absl::ZeroDuration();
    progressed_at_ = now;
    if (open_.empty() && closed_.empty()) in_batch_ = 0;
  }
  was_running_ = Running(kHeld);
}

bool ShadowQueue::ShouldOpen(const Pace& pace) const {
  if (pace.held || closed_.empty()) return false;
  if (released_ <= Window(pace)) return true;
  if (pace.hurry && (!Running(pace) || stalled_ >= kStuck)) return true;
  // Commands that wait for something else do not keep independent work behind them from the device.
  return !in_order_ && UnblockedCommands() <= Window(pace) &&
         std::ranges::any_of(closed_, [this](const Run& run) { return !Blocked(run); });
}

void ShadowQueue::OpenNext(Chores& chores) {
  chores.to_open.push_back(*closed_.front().gate);
  do {
    released_ += closed_.front().commands;
    backlog_ -= closed_.front().commands;
    open_.splice(open_.end(), closed_, closed_.begin());
  } while (!closed_.empty() && !closed_.front().gate);
  was_running_ = Running(kHeld);
}

bool ShadowQueue::Doubtful(const Run& run) const {
  return !closed_.empty() && run.maybe_behind >= closed_.front().gate->serial;
}

bool ShadowQueue::Running(const Pace& pace) const {
  const auto runs = [&](const Run& run) { return !(pace.held && Doubtful(run)) && !Blocked(run); };
  if (in_order_) return !open_.empty() && runs(open_.front());
  return std::ranges::any_of(open_, runs);
}

bool ShadowQueue::Pending() const { return Running({}) || ShouldOpen({}); }

EventRef ShadowQueue::NextToEnd() const {
  EventRef next;
  for (const Run& run : open_) {
    if (Doubtful(run) || Blocked(run)) {
      if (in_order_) break;
    } else if (!Ended(run.last)) {
      next = run.last;
      // With no gate to open, only the end of all the work matters.
      if (!closed_.empty()) break;
    }
  }
  return next;
}

}  // namespace weir::opencl
