// The record of one command queue: which commands are past their gates, which are behind one, and
// when the next gate should open. It only decides. It has no lock, clock or thread, and calls no
// driver, so it hands every event that it is done with back to the caller.

#ifndef WEIR_INTERPOSER_OPENCL_SHADOW_QUEUE_H_
#define WEIR_INTERPOSER_OPENCL_SHADOW_QUEUE_H_

#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "interposer/opencl/event.h"
#include "interposer/tenant/cost_estimate.h"

namespace weir::opencl {

// A barrier of weir's own that waits on a user event.
struct Gate {
  EventRef user_event;
  EventRef barrier;
  // Counts up through the process.
  uint64_t serial = 0;
  // Another thread's call on the queue overlapped with the placing of it.
  bool raced = false;
};

// What the tenant is allowed at present.
struct Allowance {
  bool held = false;
  absl::Duration batch;
  // The fewest commands in a batch behind a gate. It grows with the backlog.
  int fewest_behind_gate = 1;
  // The program waits for a deferred release, so a queue that cannot move opens all its gates.
  bool hurry = false;
};

// What a command waits for, beyond the order of its queue.
struct Dependencies {
  // Events that had not ended when it was submitted.
  std::vector<EventRef> events;
  // Every earlier command, as a marker or a barrier with an empty wait list does.
  bool all_earlier = false;
  // It is a marker or a barrier, and so takes no time.
  bool instant = false;
  // Its end must be seen apart from its neighbours'.
  bool own_segment = false;
};

// Consecutive commands of one batch that are watched through one event. A batch is a single
// segment, unless a command in it has dependencies of its own or the queue is out of order.
struct Segment {
  std::optional<Gate> gate;
  Dependencies waits_for;
  int commands = 0;
  EventRef last;
  // PoCL 3 frees a command whose awaited event fails, and touches it again when its gate opens.
  EventRef first;
  // The real call of its last command is under way.
  bool in_call = false;
  // ShadowQueue::calls() when its last call returned.
  uint64_t returned_at = 0;
  // The serial of a later gate that may have landed in front of the last command.
  uint64_t maybe_behind = 0;
  // When a marker or a blocking call was first seen with nothing left to wait for.
  absl::Time ready_at = absl::InfiniteFuture();
};

// Events to ask the driver about. In a chain, none can have ended before the one in front of it.
struct EventsToPoll {
  using Chain = std::vector<EventRef>;
  std::vector<Chain> commands;
  std::vector<Chain> dependencies;
};

// Work for the caller, once it has let go of its lock.
struct AfterUnlock {
  std::vector<Gate> to_open;
  std::list<Segment> retired;
  std::vector<EventRef> dropped;
};

class ShadowQueue {
 public:
  explicit ShadowQueue(bool in_order) : in_order_(in_order) {}

  // Whether the next command needs a new gate in front of it. A batch that would be released at
  // once gets none, so a tenant whose work fits in the window never meets a gate.
  bool NeedsGate(const Allowance& allowance, const Dependencies& waits_for) const;

  // Records a command whose real call is about to be made. `since` is calls() from before the gate
  // was placed. The segment stays valid until Returned.
  Segment& Add(const Allowance& allowance, Dependencies waits_for, absl::Time now);
  Segment& AddBehind(Gate gate, uint64_t since, Dependencies waits_for, absl::Time now);

  // The real call has returned, with this event or with none.
  void Returned(Segment& segment, EventRef event, AfterUnlock& after);

  // The program has put a barrier on an out-of-order queue. PoCL makes a command wait only for the
  // newest barrier. So a gate must wait for the program's, and one with a wait list ends the batch.
  void NoteBarrier(EventRef event, bool has_wait_list, AfterUnlock& after);
  EventRef barrier() const { return barrier_ && !barrier_->done ? barrier_ : nullptr; }

  // `deep` includes what the commands behind every closed gate wait for, not just the first.
  void ListPolls(bool deep, EventsToPoll& polls) const;

  // Drops the segments that have ended. `just_ended` says that `now` is close to when they did.
  void Retire(const Allowance& allowance, absl::Time now, bool just_ended, AfterUnlock& after);

  bool ShouldOpen(const Allowance& allowance) const;
  void OpenNext(AfterUnlock& after);

  // Whether a released command can execute, and whether one could if the tenant were not held.
  // Work that waits for the program itself is neither.
  bool Running(const Allowance& allowance) const;
  bool Pending() const;

  // The event whose end matters next, among those that will end by themselves. May be null.
  EventRef NextToEnd() const;

  // The user event of the newest closed gate. May be null.
  EventRef LastUserEvent() const { return closed_.empty() ? nullptr : last_user_event_.lock(); }

  bool in_order() const { return in_order_; }
  void set_in_order(bool in_order) { in_order_ = in_order; }
  bool has_open() const { return !open_.empty(); }
  bool has_closed() const { return !closed_.empty(); }
  bool raced() const { return has_closed() && closed_.front().gate->raced; }
  bool in_call() const { return in_call_ > 0; }
  int64_t backlog() const { return backlog_; }
  uint64_t calls() const { return calls_; }
  absl::Time progressed_at() const { return progressed_at_; }

 private:
  int BatchSize(const Allowance& allowance) const;
  bool BatchHasRoom(const Allowance& allowance) const;
  // The most released commands with which another batch may still be released.
  int64_t Window(const Allowance& allowance) const;
  bool MayBeBehindGate(const Segment& segment) const;
  bool Blocked(const Segment& segment) const;
  void NoticeHiddenWait(Segment& segment, absl::Time now) const;
  int64_t UnblockedCommands() const;
  Segment& Append(std::list<Segment>& segments, bool new_segment, Dependencies waits_for,
                  absl::Time now);

  bool in_order_;
  // In order of submission. The first closed segment has a gate.
  std::list<Segment> open_;
  std::list<Segment> closed_;
  // The commands in `open_`, and in `closed_`.
  int64_t released_ = 0;
  int64_t backlog_ = 0;

  // The commands in the newest batch, and whether a barrier of the program's has ended it.
  int in_batch_ = 0;
  bool batch_ended_ = false;
  // Real calls that are under way, and those that have returned.
  int in_call_ = 0;
  uint64_t calls_ = 0;
  EventRef barrier_;
  std::weak_ptr<Event> last_user_event_;

  CostEstimate cost_;
  // When Retire was last called, and when a segment last ended.
  absl::Time seen_at_;
  absl::Time progressed_at_;
  bool was_running_ = false;
  // Since a segment last ended: time with a command able to run, and the part of it not held.
  absl::Duration worked_;
  absl::Duration stalled_;
};

}  // namespace weir::opencl

#endif  // WEIR_INTERPOSER_OPENCL_SHADOW_QUEUE_H_
