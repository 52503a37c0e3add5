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
constexpr Allowance kHeld{.held = true, .batch = {}};

bool Ended(const EventRef& event) { return event == nullptr || event->done; }

bool Ended(const Segment& segment) {
  return !segment.in_call && Ended(segment.last) && (!segment.gate || Ended(segment.gate->barrier));
}

void Extend(std::vector<EventsToPoll::Chain>& chains, bool new_chain, const EventRef& event) {
  if (Ended(event)) return;
  if (new_chain) chains.emplace_back();
  chains.back().push_back(event);
}

}  // namespace

int ShadowQueue::BatchSize(const Allowance& allowance) const {
  return cost_.CommandsIn(allowance.batch);
}

bool ShadowQueue::BatchHasRoom(const Allowance& allowance) const {
  if (closed_.empty()) return !allowance.held && in_batch_ < BatchSize(allowance);
  return !batch_ended_ && in_batch_ < std::max(BatchSize(allowance), allowance.fewest_behind_gate);
}

int64_t ShadowQueue::Window(const Allowance& allowance) const {
  // A second batch hides the time that it takes to open a gate. Beneath a higher tenant that is not
  // worth the wait for a second command, if one is several times as long as a batch should be.
  const bool single =
      allowance.batch < absl::Milliseconds(1) && cost_.CommandsIn(4 * allowance.batch) == 1;
  int64_t batches = single ? 0 : 1;
  // A released command may be waiting for one behind a gate in a way that weir cannot see: on a
  // semaphore, by spinning, or by having lost a race with the gate. In order, it can only be the
  // last.
  if (raced()) {
    batches += stalled_ / kWidenRaced;
  } else if (!in_order_) {
    batches += stalled_ / kWidenOutOfOrder;
  }
  return batches * BatchSize(allowance);
}

bool ShadowQueue::Blocked(const Segment& segment) const {
  if (segment.waits_for.all_earlier && (open_.empty() || &segment != &open_.front())) return true;
  return std::ranges::any_of(segment.waits_for.events,
                             [](const EventRef& event) { return !event->done; });
}

// On PoCL a marker and a blocking call wait for every earlier command, whatever their wait lists.
// Counted as running, they would keep a hold from being confirmed.
void ShadowQueue::NoticeHiddenWait(Segment& segment, absl::Time now) const {
  const bool blocking = segment.in_call && segment.waits_for.own_segment;
  if (!(segment.waits_for.instant || blocking) || Blocked(segment)) return;
  segment.ready_at = std::min(segment.ready_at, now);
  if (now - segment.ready_at >= (blocking ? kLongestTransfer : kLongestMarker)) {
    segment.waits_for.all_earlier = true;
  }
}

int64_t ShadowQueue::UnblockedCommands() const {
  int64_t commands = 0;
  for (const Segment& segment : open_) commands += Blocked(segment) ? 0 : segment.commands;
  return commands;
}

bool ShadowQueue::NeedsGate(const Allowance& allowance, const Dependencies& waits_for) const {
  if (BatchHasRoom(allowance)) return false;
  if (allowance.held || !closed_.empty()) return true;
  if (released_ <= Window(allowance)) return false;
  const bool independent =
      !in_order_ && waits_for.events.empty() && !waits_for.all_earlier && !barrier();
  return !independent || UnblockedCommands() > Window(allowance);
}

Segment& ShadowQueue::Add(const Allowance& allowance, Dependencies waits_for, absl::Time now) {
  const bool new_batch = closed_.empty() && !BatchHasRoom(allowance);
  if (new_batch) in_batch_ = 0;
  return Append(closed_.empty() ? open_ : closed_, new_batch, std::move(waits_for), now);
}

Segment& ShadowQueue::AddBehind(Gate gate, uint64_t since, Dependencies waits_for, absl::Time now) {
  gate.raced = in_call_ > 0 || calls_ != since;
  if (gate.raced) {
    for (std::list<Segment>* segments : {&open_, &closed_}) {
      for (Segment& segment : *segments) {
        if (segment.in_call || segment.returned_at > since) segment.maybe_behind = gate.serial;
      }
    }
  }
  in_batch_ = 0;
  batch_ended_ = false;
  last_user_event_ = gate.user_event;
  Segment& segment = Append(closed_, true, std::move(waits_for), now);
  segment.gate = std::move(gate);
  return segment;
}

Segment& ShadowQueue::Append(std::list<Segment>& segments, bool new_segment, Dependencies waits_for,
                             absl::Time now) {
  if (open_.empty() && closed_.empty()) {
    seen_at_ = progressed_at_ = now;
    was_running_ = &segments == &open_;
  }
  if (barrier()) waits_for.events.push_back(barrier_);
  waits_for.all_earlier = waits_for.all_earlier && !in_order_;
  // Of two calls that overlap, either may be the later in the queue.
  if (new_segment || !in_order_ || segments.empty() || segments.back().in_call ||
      segments.back().waits_for.own_segment || waits_for.own_segment || !waits_for.events.empty()) {
    segments.emplace_back().waits_for = std::move(waits_for);
  }
  Segment& segment = segments.back();
  segment.in_call = true;
  ++segment.commands;
  ++in_call_;
  ++in_batch_;
  ++(&segments == &open_ ? released_ : backlog_);
  return segment;
}

void ShadowQueue::Returned(Segment& segment, EventRef event, AfterUnlock& after) {
  segment.in_call = false;
  segment.returned_at = ++calls_;
  --in_call_;
  if (event == nullptr) {
    // A call that failed waits for nothing, and what joins its segment must not seem to.
    if (segment.commands == 1) {
      for (EventRef& need : std::exchange(segment.waits_for.events, {})) {
        after.dropped.push_back(std::move(need));
      }
    }
    return;
  }
  if (segment.last == nullptr && !segment.waits_for.events.empty()) segment.first = event;
  if (segment.last != nullptr) after.dropped.push_back(std::move(segment.last));
  segment.last = std::move(event);
}

void ShadowQueue::NoteBarrier(EventRef event, bool has_wait_list, AfterUnlock& after) {
  after.dropped.push_back(std::exchange(barrier_, std::move(event)));
  batch_ended_ = batch_ended_ || has_wait_list;
}

void ShadowQueue::ListPolls(bool deep, EventsToPoll& polls) const {
  if (in_order_) {
    polls.commands.emplace_back();
    polls.dependencies.emplace_back();
  }
  for (const Segment& segment : open_) {
    if (segment.gate) Extend(polls.commands, !in_order_, segment.gate->barrier);
    Extend(polls.commands, !in_order_, segment.last);
    for (const EventRef& event : segment.waits_for.events)
      Extend(polls.dependencies, !in_order_, event);
  }
  if (in_order_) return;
  for (const Segment& segment : closed_) {
    if (!deep && segment.gate && &segment != &closed_.front()) break;
    for (const EventRef& event : segment.waits_for.events) Extend(polls.dependencies, true, event);
  }
}

void ShadowQueue::Retire(const Allowance& allowance, absl::Time now, bool just_ended,
                         AfterUnlock& after) {
  const absl::Duration elapsed = now - std::exchange(seen_at_, now);
  if (was_running_) worked_ += elapsed;
  if (!allowance.held && !open_.empty()) stalled_ += elapsed;

  int64_t ended = 0;
  for (auto segment = open_.begin(); segment != open_.end();) {
    if (Ended(*segment)) {
      ended += segment->commands;
      after.retired.splice(after.retired.end(), open_, segment++);
    } else if (in_order_) {
      break;
    } else {
      NoticeHiddenWait(*segment++, now);
    }
  }
  if (barrier_ && barrier_->done) after.dropped.push_back(std::move(barrier_));
  if (ended > 0) {
    released_ -= ended;
    if (just_ended || !open_.empty()) cost_.Observe(ended, worked_);
    worked_ = stalled_ = absl::ZeroDuration();
    progressed_at_ = now;
    if (open_.empty() && closed_.empty()) in_batch_ = 0;
  }
  was_running_ = Running(kHeld);
}

bool ShadowQueue::ShouldOpen(const Allowance& allowance) const {
  if (allowance.held || closed_.empty()) return false;
  if (released_ <= Window(allowance)) return true;
  if (allowance.hurry && (!Running(allowance) || stalled_ >= kStuck)) return true;
  // Commands that wait for something else do not keep independent work behind them from the device.
  return !in_order_ && UnblockedCommands() <= Window(allowance) &&
         std::ranges::any_of(closed_, [this](const Segment& segment) { return !Blocked(segment); });
}

void ShadowQueue::OpenNext(AfterUnlock& after) {
  after.to_open.push_back(*closed_.front().gate);
  do {
    released_ += closed_.front().commands;
    backlog_ -= closed_.front().commands;
    open_.splice(open_.end(), closed_, closed_.begin());
  } while (!closed_.empty() && !closed_.front().gate);
  was_running_ = Running(kHeld);
}

bool ShadowQueue::MayBeBehindGate(const Segment& segment) const {
  return !closed_.empty() && segment.maybe_behind >= closed_.front().gate->serial;
}

bool ShadowQueue::Running(const Allowance& allowance) const {
  const auto can_run = [&](const Segment& segment) {
    return !(allowance.held && MayBeBehindGate(segment)) && !Blocked(segment);
  };
  if (in_order_) return !open_.empty() && can_run(open_.front());
  return std::ranges::any_of(open_, can_run);
}

bool ShadowQueue::Pending() const { return Running({}) || ShouldOpen({}); }

EventRef ShadowQueue::NextToEnd() const {
  EventRef next;
  for (const Segment& segment : open_) {
    if (MayBeBehindGate(segment) || Blocked(segment)) {
      if (in_order_) break;
    } else if (!Ended(segment.last)) {
      next = segment.last;
      // With no gate to open, only the end of all the work matters.
      if (!closed_.empty()) break;
    }
  }
  return next;
}

}  // namespace weir::opencl
