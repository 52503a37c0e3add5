#include "interposer/opencl/registry.h"

#include <utility>

#include "interposer/hook/guest.h"
#include "interposer/opencl/driver.h"
#include "interposer/opencl/identity.h"

namespace weir::opencl {
namespace {

// On NVIDIA's driver each closed gate makes the next dearer to place: 35 µs at 128 of them, 900 µs
// at 2,048. Sixteen parts keep a backlog of ten thousand commands behind about a hundred. A CPU
// shows no such cost, and has no time slices to make up for long batches.
constexpr int kBacklogParts = 16;
constexpr int kCpuBacklogParts = 1024;

bool IsInOrder(cl_command_queue queue) {
  const auto properties = Query<cl_command_queue_properties>(Driver().clGetCommandQueueInfo, queue,
                                                             CL_QUEUE_PROPERTIES);
  return (properties.value_or(0) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
}

}  // namespace

std::vector<cl_device_id> DevicesIn(cl_context context) {
  size_t bytes = 0;
  if (context != nullptr)
    Driver().clGetContextInfo(context, CL_CONTEXT_DEVICES, 0, nullptr, &bytes);
  std::vector<cl_device_id> devices(bytes / sizeof(cl_device_id));
  if (bytes > 0)
    Driver().clGetContextInfo(context, CL_CONTEXT_DEVICES, bytes, devices.data(), nullptr);
  return devices;
}

Registry& Registry::Get() { return PerProcess<Registry>(); }

OpenClBackend* Registry::Join(cl_device_id device) {
  const Identity identity = Identify(device);
  Tenant& tenant = Tenant::Join(identity.id, identity.name, identity.memory_bytes);
  {
    const MutexLock lock(mutex_);
    tenants_[device] = &tenant;
  }
  if (!identity.takes_gates) {
    tenant.Note("not scheduled: the OpenCL driver is older than 1.2");
    return nullptr;
  }
  if (identity.is_cpu) GateController::QuitAheadOfExitHandlers();
  const MutexLock lock(joining_);
  OpenClBackend*& known = backends_[&tenant];
  if (known == nullptr) {
    known = GateController::Get().AddBackend(tenant,
                                             identity.is_cpu ? kCpuBacklogParts : kBacklogParts);
    known != nullptr ? tenant.Add(known) : tenant.Note("not scheduled: cannot start a thread");
  }
  return known;
}

Tenant* Registry::TenantOf(cl_device_id device) {
  const MutexLock lock(mutex_);
  const auto found = tenants_.find(device);
  return found != tenants_.end() ? found->second : nullptr;
}

void Registry::Created(cl_context context) {
  for (cl_device_id device : DevicesIn(context)) Join(device);
  const MutexLock lock(mutex_);
  last_pair_ = {};
}

QueueRef Registry::Describe(cl_command_queue queue) {
  if (Inert()) return nullptr;
  const auto context = Query<cl_context>(Driver().clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
  const auto handle = Query<cl_device_id>(Driver().clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
  if (!context || !handle) return nullptr;
  const std::pair pair(*context, *handle);

  std::optional<OpenClBackend*> backend;
  {
    const MutexLock lock(mutex_);
    if (pair == last_pair_) backend = last_backend_;
  }
  if (!backend) {
    // Again, because a driver may make its channels only with the context's first queue.
    backend = Join(*handle);
    const MutexLock lock(mutex_);
    last_pair_ = pair;
    last_backend_ = *backend;
  }
  if (*backend == nullptr) return nullptr;
  return {new Queue(queue, *context, **backend, IsInOrder(queue)), [this](Queue* q) { Forget(q); }};
}

void Registry::Forget(Queue* queue) {
  const std::unique_ptr<Queue> doomed(queue);
  const MutexLock lock(mutex_);
  const auto entry = queues_.find(queue->handle);
  if (entry != queues_.end() && entry->second.queue.expired() &&
      entry->second.attachment == nullptr) {
    queues_.erase(entry);
  }
}

void Registry::Created(cl_command_queue queue) {
  const QueueRef record = Describe(queue);
  QueueEntry entry{record, record, 1};
  const MutexLock lock(mutex_);
  std::swap(queues_[queue], entry);
  if (record == nullptr) queues_.erase(queue);
}

void Registry::Count(cl_command_queue queue, int change) {
  QueueRef dropped;
  const MutexLock lock(mutex_);
  const auto found = queues_.find(queue);
  if (found == queues_.end()) return;
  QueueEntry& entry = found->second;
  entry.references += change;
  dropped = std::exchange(entry.kept, entry.references > 0 ? entry.queue.lock() : nullptr);
}

QueueRef Registry::Find(cl_command_queue queue) {
  if (queue == nullptr) return nullptr;
  {
    const MutexLock lock(mutex_);
    const auto entry = queues_.find(queue);
    if (entry != queues_.end()) {
      if (QueueRef known = entry->second.queue.lock()) return known;
    }
  }
  QueueRef record = Describe(queue);
  if (record == nullptr) return nullptr;
  const MutexLock lock(mutex_);
  QueueEntry& entry = queues_[queue];
  if (QueueRef known = entry.queue.lock()) return known;
  entry.queue = record;
  return record;
}

std::vector<QueueRef> Registry::Find(std::span<const cl_command_queue> queues) {
  std::vector<QueueRef> records;
  for (cl_command_queue queue : queues) {
    if (QueueRef record = Find(queue)) records.push_back(std::move(record));
  }
  return records;
}

void Registry::Changed(cl_command_queue queue) {
  if (const QueueRef record = Find(queue))
    GateController::Get().SetInOrder(*record, IsInOrder(queue));
}

void Registry::Created(cl_command_buffer_khr buffer, std::span<const cl_command_queue> queues) {
  BufferEntry entry{.queues = Find(queues), .first = queues.empty() ? nullptr : queues.front()};
  const MutexLock lock(mutex_);
  std::swap(buffers_[buffer], entry);
}

void Registry::Count(cl_command_buffer_khr buffer, int change) {
  BufferEntry dropped;
  const MutexLock lock(mutex_);
  const auto entry = buffers_.find(buffer);
  if (entry == buffers_.end()) return;
  entry->second.references += change;
  if (entry->second.references > 0) return;
  dropped = std::move(entry->second);
  buffers_.erase(entry);
}

std::vector<QueueRef> Registry::Find(cl_command_buffer_khr buffer) {
  const MutexLock lock(mutex_);
  const auto entry = buffers_.find(buffer);
  return entry != buffers_.end() ? entry->second.queues : std::vector<QueueRef>{};
}

bool Registry::InOrder(cl_command_queue queue) {
  const QueueRef record = Inert() ? nullptr : Find(queue);
  return record != nullptr ? GateController::Get().InOrder(*record) : IsInOrder(queue);
}

cl_command_queue Registry::FirstQueueOf(cl_command_buffer_khr buffer) {
  const MutexLock lock(mutex_);
  const auto entry = buffers_.find(buffer);
  return entry != buffers_.end() ? entry->second.first : nullptr;
}

void Registry::Attach(cl_command_queue queue, std::shared_ptr<const void> data) {
  const MutexLock lock(mutex_);
  queues_[queue].attachment = std::move(data);
}

std::shared_ptr<const void> Registry::Attachment(cl_command_queue queue) {
  const MutexLock lock(mutex_);
  const auto entry = queues_.find(queue);
  return entry != queues_.end() ? entry->second.attachment : nullptr;
}

}  // namespace weir::opencl
