// Finds weir's record of the program's devices, queues and command buffers from their handles. Runs
// on the program's threads, and calls no driver under its lock.

#ifndef WEIR_INTERPOSER_OPENCL_OBJECTS_H_
#define WEIR_INTERPOSER_OPENCL_OBJECTS_H_

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "interposer/opencl/gatekeeper.h"

namespace weir::opencl {

// Empty for an invalid context.
std::vector<cl_device_id> DevicesIn(cl_context context);

class Objects {
 public:
  static Objects& Get();

  // Joins the daemon on the context's devices.
  void Created(cl_context context);

  // Null until the device has been in a context.
  Tenant* TenantOf(cl_device_id device);

  void Created(cl_command_queue queue);
  void Created(cl_command_buffer_khr buffer, std::span<const cl_command_queue> queues);

  // Follows the program's own references, so that a record goes when its object does.
  void Count(cl_command_queue queue, int change);
  void Count(cl_command_buffer_khr buffer, int change);

  // Null for an invalid queue, and for one that cannot be scheduled.
  QueueRef Find(cl_command_queue queue);
  std::vector<QueueRef> Find(std::span<const cl_command_queue> queues);

  // The queues that the buffer was made for. Some drivers answer that query wrongly.
  std::vector<QueueRef> Find(cl_command_buffer_khr buffer);

  // Reads the queue's properties again.
  void Changed(cl_command_queue queue);

 private:
  // A queue that the program has released lives on while it has work, and the program can still
  // reach it through an event.
  struct QueueEntry {
    std::weak_ptr<Queue> queue;
    QueueRef kept;
    int references = 0;
  };
  struct BufferEntry {
    std::vector<QueueRef> queues;
    int references = 1;
  };

  Device* Join(cl_device_id device);
  QueueRef Describe(cl_command_queue queue);
  void Forget(Queue* queue);

  std::mutex joining_;
  std::map<Tenant*, Device*> devices_;

  std::mutex mutex_;
  // The last pair that a queue was made for. Most programs have only one.
  std::pair<cl_context, cl_device_id> last_place_;
  Device* last_device_ = nullptr;
  std::unordered_map<cl_device_id, Tenant*> tenants_;
  std::unordered_map<cl_command_queue, QueueEntry> queues_;
  std::unordered_map<cl_command_buffer_khr, BufferEntry> buffers_;
};

}  // namespace weir::opencl

#endif  // WEIR_INTERPOSER_OPENCL_OBJECTS_H_
