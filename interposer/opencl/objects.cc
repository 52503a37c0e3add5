#include "interposer/opencl/objects.h"

#include <utility>

#include "interposer/hook/guest.h"
#include "interposer/opencl/driver.h"
#include "interposer/opencl/identity.h"

namespace weir::opencl {
namespace {

// On NVIDIA's driver each closed gate makes the next dearer to place: 35 µs at 128 of them, 900 µs
// at 2,048. A spread of 16 keeps a backlog of ten thousand commands behind about a hundred. A CPU
// shows no such cost, and has no time slices to make up for long batches.
constexpr int kSpread = 16;
constexpr int kCpuSpread = 1024;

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

Objects& Objects::Get() { return Single<Objects>(); }

Device* Objects::Join(cl_device_id device) {
  const Identity identity = Identify(device);
  Tenant& tenant = Tenant::Join(identity.id, identity.name);
  {
    const std::lock_guard lock(mutex_);
    tenants_[device] = &tenant;
  }
  if (!identity.takes_gates) {
    tenant.Note("not scheduled: the OpenCL driver is older than 1.2");
    return nullptr;
  }
  if (identity.is_cpu) Gatekeeper::QuitAheadOfExitHandlers();
  const std::lock_guard lock(joining_);
  Device*& known = devices_[&tenant];
  if (known == nullptr) {
    known = Gatekeeper::Get().AddDevice(tenant, identity.is_cpu ? kCpuSpread : kSpread);
    known != nullptr ? tenant.Add(known) : tenant.Note("not scheduled: cannot start a thread");
  }
  return known;
}

Tenant* Objects::TenantOf(cl_device_id device) {
  const std::lock_guard lock(mutex_);
  const auto found = tenants_.find(device);
  return found != tenants_.end() ? found->second : nullptr;
}

void Objects::Created(cl_context context) {
  for (cl_device_id device : DevicesIn(context)) Join(device);
  const std::lock_guard lock(mutex_);
  last_place_ = {};
}

QueueRef Objects::Describe(cl_command_queue queue) {
  const auto context = Query<cl_context>(Driver().clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
  const auto handle = Query<cl_device_id>(Driver().clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
  if (!context || !handle) return nullptr;
  const std::pair place(*context, *handle);

  std::unique_lock lock(mutex_);
  Device* device = last_device_;
  if (place != last_place_) {
    lock.unlock();
    // Again, because a driver may make its channels only with the context's first queue.
    device = Join(*handle);
    lock.lock();
    last_place_ = place;
    last_device_ = device;
  }
  lock.unlock();
  if (device == nullptr) return nullptr;
  return {new Queue(queue, *context, *device, IsInOrder(queue)), [this](Queue* q) { Forget(q); }};
}

void Objects::Forget(Queue* queue) {
  const std::unique_ptr<Queue> doomed(queue);
  const std::lock_guard lock(mutex_);
  const auto entry = queues_.find(queue->handle);
  if (entry != queues_.end() && entry->second.queue.expired()) queues_.erase(entry);
}

void Objects::Created(cl_command_queue queue) {
  const QueueRef record = Describe(queue);
  QueueEntry entry{record, record, 1};
  const std::lock_guard lock(mutex_);
  std::swap(queues_[queue], entry);
  if (record == nullptr) queues_.erase(queue);
}

void Objects::Count(cl_command_queue queue, int change) {
  QueueRef dropped;
  const std::lock_guard lock(mutex_);
  const auto found = queues_.find(queue);
  if (found == queues_.end()) return;
  QueueEntry& entry = found->second;
  entry.references += change;
  dropped = std::exchange(entry.kept, entry.references > 0 ? entry.queue.lock() : nullptr);
}

QueueRef Objects::Find(cl_command_queue queue) {
  if (queue == nullptr) return nullptr;
  {
    const std::lock_guard lock(mutex_);
    const auto entry = queues_.find(queue);
    if (entry != queues_.end()) {
      if (QueueRef known = entry->second.queue.lock()) return known;
    }
  }
  QueueRef record = Describe(queue);
  if (record == nullptr) return nullptr;
  const std::lock_guard lock(mutex_);
  QueueEntry& entry = queues_[queue];
  if (QueueRef known = entry.queue.lock()) return known;
  entry.queue = record;
  return record;
}

std::vector<QueueRef> Objects::Find(std::span<const cl_command_queue> queues) {
  std::vector<QueueRef> records;
  for (cl_command_queue queue : queues) {
    if (QueueRef record = Find(queue)) records.push_back(std::move(record));
  }
  return records;
}

void Objects::Changed(cl_command_queue queue) {
  if (const QueueRef record = Find(queue)) Gatekeeper::Get().SetInOrder(*record, IsInOrder(queue));
}

void Objects::Created(cl_command_buffer_khr buffer, std::span<const cl_command_queue> queues) {
  BufferEntry entry{.queues = Find(queues)};
  const std::lock_guard lock(mutex_);
  std::swap(buffers_[buffer], entry);
}

void Objects::Count(cl_command_buffer_khr buffer, int change) {
  BufferEntry dropped;
  const std::lock_guard lock(mutex_);
  const auto entry = buffers_.find(buffer);
  if (entry == buffers_.end()) return;
  entry->second.references += change;
  if (entry->second.references > 0) return;
  dropped = std::move(entry->second);
  buffers_.erase(entry);
}

std::vector<QueueRef> Objects::Find(cl_command_buffer_khr buffer) {
  const std::lock_guard lock(mutex_);
  const auto entry = buffers_.find(buffer);
  return entry != buffers_.end() ? entry->second.queues : std::vector<QueueRef>{};
}

}  // namespace weir::opencl
