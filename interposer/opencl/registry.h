// Finds weir's record of the program's devices, queues and command buffers from their handles. Runs
// on the program's threads, and calls no driver under its lock.

#ifndef WEIR_INTERPOSER_OPENCL_REGISTRY_H_
#define WEIR_INTERPOSER_OPENCL_REGISTRY_H_

#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/mutex.h"
#include "interposer/opencl/gate_controller.h"

namespace weir::opencl {

// Empty for an invalid context.
std::vector<cl_device_id> DevicesIn(cl_context context);

class Registry {
 public:
  static Registry& Get();

  // Joins the daemon on the context's devices.
  void Created(cl_context context) ABSL_LOCKS_EXCLUDED(mutex_);

  // Null until the device has been in a context.
  Tenant* TenantOf(cl_device_id device) ABSL_LOCKS_EXCLUDED(mutex_);

  void Created(cl_command_queue queue) ABSL_LOCKS_EXCLUDED(mutex_);
  void Created(cl_command_buffer_khr buffer, std::span<const cl_command_queue> queues)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Follows the program's own references, so that a record goes when its object does.
  void Count(cl_command_queue queue, int change) ABSL_LOCKS_EXCLUDED(mutex_);
  void Count(cl_command_buffer_khr buffer, int change) ABSL_LOCKS_EXCLUDED(mutex_);

  // Null for an invalid queue, and for one that cannot be scheduled.
  QueueRef Find(cl_command_queue queue) ABSL_LOCKS_EXCLUDED(mutex_);
  std::vector<QueueRef> Find(std::span<const cl_command_queue> queues) ABSL_LOCKS_EXCLUDED(mutex_);

  // The queues that the buffer was made for. Some drivers answer that query wrongly.
  std::vector<QueueRef> Find(cl_command_buffer_khr buffer) ABSL_LOCKS_EXCLUDED(mutex_);

  // Reads the queue's properties again.
  void Changed(cl_command_queue queue) ABSL_LOCKS_EXCLUDED(mutex_);

  // The rest is for the profiler, and also works in an inert process.

  bool InOrder(cl_command_queue queue) ABSL_LOCKS_EXCLUDED(mutex_);

  // Null for an unknown buffer.
  cl_command_queue FirstQueueOf(cl_command_buffer_khr buffer) ABSL_LOCKS_EXCLUDED(mutex_);

  // Events outlive the release of their queue, so the data stays until the handle is used again.
  void Attach(cl_command_queue queue, std::shared_ptr<const void> data) ABSL_LOCKS_EXCLUDED(mutex_);
  std::shared_ptr<const void> Attachment(cl_command_queue queue) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // A queue that the program has released lives on while it has work, and the program can still
  // reach it through an event.
  struct QueueEntry {
    std::weak_ptr<Queue> queue;
    // Set while the program holds references.
    QueueRef kept;
    int references = 0;
    std::shared_ptr<const void> attachment;
  };
  struct BufferEntry {
    std::vector<QueueRef> queues;
    // Even if that queue is not scheduled.
    cl_command_queue first = nullptr;
    int references = 1;
  };

  OpenClBackend* Join(cl_device_id device) ABSL_LOCKS_EXCLUDED(mutex_);
  QueueRef Describe(cl_command_queue queue) ABSL_LOCKS_EXCLUDED(mutex_);
  void Forget(Queue* queue) ABSL_LOCKS_EXCLUDED(mutex_);

  Mutex joining_;
  std::map<Tenant*, OpenClBackend*> backends_ ABSL_GUARDED_BY(joining_);

  Mutex mutex_;
  // The last pair that a queue was made for. Most programs have only one.
  std::pair<cl_context, cl_device_id> last_pair_ ABSL_GUARDED_BY(mutex_);
  OpenClBackend* last_backend_ ABSL_GUARDED_BY(mutex_) = nullptr;
  std::unordered_map<cl_device_id, Tenant*> tenants_ ABSL_GUARDED_BY(mutex_);
  std::unordered_map<cl_command_queue, QueueEntry> queues_ ABSL_GUARDED_BY(mutex_);
  std::unordered_map<cl_command_buffer_khr, BufferEntry> buffers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir::opencl

#endif  // WEIR_INTERPOSER_OPENCL_REGISTRY_H_
