#ifndef WEIR_INTERPOSER_OPENCL_SUBMISSION_H_
#define WEIR_INTERPOSER_OPENCL_SUBMISSION_H_

#include <mutex>
#include <span>

#include "absl/container/inlined_vector.h"
#include "interposer/opencl/gate_controller.h"

namespace weir::opencl {

// One enqueue call, as the program made it.
struct Command {
  CommandKind kind = CommandKind::kTransfer;
  bool blocking = false;
  cl_uint wait_count = 0;
  const cl_event* wait_list = nullptr;
  // Where the program wants the event. May be null.
  cl_event* event = nullptr;
};

// Brackets the real call, on the program's thread. It places a gate first where one is due. The
// real call differs from the program's in one way only: it always asks for an event.
class Submission {
 public:
  // Only a command buffer has more than one queue.
  Submission(std::span<const QueueRef> queues, const Command& command);

  cl_event* event() { return &event_; }

  void Finish(bool succeeded);

 private:
  const std::span<const QueueRef> queues_;
  const Command command_;
  std::unique_lock<std::recursive_timed_mutex> turn_;
  std::unique_lock<std::recursive_mutex> placing_;
  absl::InlinedVector<Segment*, 1> segments_;
  cl_event event_ = nullptr;
};

}  // namespace weir::opencl

#endif  // WEIR_INTERPOSER_OPENCL_SUBMISSION_H_
