#include <algorithm>
#include <map>
#include <mutex>

#include "interposer/profile/opencl.h"

namespace weir::profile::opencl {
namespace {

constexpr cl_command_queue_properties kProfiling = CL_QUEUE_PROFILING_ENABLE;

// Events outlive the release of their queue, so an entry stays until its handle is used again.
struct Queues {
  std::mutex mutex;
  std::map<cl_command_queue, Queue> known;
};

void Keep(cl_command_queue handle, Queue queue) {
  auto& queues = PerProcess<Queues>();
  const std::lock_guard lock(queues.mutex);
  queues.known[handle] = std::move(queue);
}

// A sub-device has the index of the device that it is part of.
Device Identify(cl_device_id handle) {
  const auto info = WEIR_CL(clGetDeviceInfo);
  Device device;
  AskText(info, handle, CL_DEVICE_NAME).copy(device.name.data(), device.name.size() - 1);
  while (auto* parent = Ask<cl_device_id>(info, handle, CL_DEVICE_PARENT_DEVICE)) handle = parent;
  std::array<cl_device_id, 64> all{};
  WEIR_CL(clGetDeviceIDs)(Ask<cl_platform_id>(info, handle, CL_DEVICE_PLATFORM), CL_DEVICE_TYPE_ALL,
                          cl_uint{all.size()}, all.data(), nullptr);
  const auto found = std::ranges::find(all, handle);
  device.index = found != all.end() ? static_cast<int32_t>(found - all.begin()) : 0;
  return device;
}

cl_command_queue Created(cl_command_queue handle, cl_command_queue_properties asked, Queue queue) {
  if (handle == nullptr) return nullptr;
  queue.device_handle = Ask<cl_device_id>(WEIR_CL(clGetCommandQueueInfo), handle, CL_QUEUE_DEVICE);
  queue.device = Identify(queue.device_handle);
  queue.ordered = (asked & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
  queue.secret = (asked & (kProfiling | CL_QUEUE_ON_DEVICE)) == 0;
  Keep(handle, std::move(queue));
  return handle;
}

}  // namespace

std::optional<Queue> FindQueue(cl_command_queue queue) {
  auto& queues = PerProcess<Queues>();
  const std::lock_guard lock(queues.mutex);
  const auto found = queues.known.find(queue);
  return found != queues.known.end() ? std::optional(found->second) : std::nullopt;
}

cl_command_queue CreateQueue(
    cl_command_queue_properties properties,
    absl::FunctionRef<cl_command_queue(cl_command_queue_properties)> create) {
  return Created(create(properties | kProfiling), properties, {});
}

cl_command_queue CreateQueue(
    const cl_queue_properties* list,
    absl::FunctionRef<cl_command_queue(const cl_queue_properties*)> create) {
  std::vector<cl_queue_properties> given;
  std::optional<size_t> bits;
  for (size_t i = 0; list != nullptr && list[i] != 0; i += 2) {
    given.insert(given.end(), {list[i], list[i + 1]});
    if (list[i] == CL_QUEUE_PROPERTIES) bits = i + 1;
  }
  if (list != nullptr) given.push_back(0);
  const cl_command_queue_properties asked = bits ? given[*bits] : 0;
  // The host launches nothing into a queue on the device.
  if ((asked & CL_QUEUE_ON_DEVICE) != 0) return Created(create(list), asked, {});

  std::vector<cl_queue_properties> changed = given;
  if (list == nullptr) changed.push_back(0);
  if (bits) {
    changed[*bits] |= kProfiling;
  } else {
    changed.insert(changed.begin(), {CL_QUEUE_PROPERTIES, kProfiling});
  }
  return Created(create(changed.data()), asked, {.list = std::move(given)});
}

cl_int ChangeQueue(cl_command_queue queue, cl_command_queue_properties properties, cl_bool enable,
                   cl_command_queue_properties* before,
                   absl::FunctionRef<cl_int(cl_command_queue_properties)> change) {
  std::optional<Queue> known = FindQueue(queue);
  const cl_int result = change(known && !enable ? properties & ~kProfiling : properties);
  if (result != CL_SUCCESS || !known) return result;
  if (known->secret && before != nullptr) *before &= ~kProfiling;
  if ((properties & kProfiling) != 0) known->secret = !enable;
  if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) known->ordered = !enable;
  Keep(queue, *std::move(known));
  return result;
}

cl_int DescribeQueue(cl_command_queue queue, cl_uint name, size_t size, void* value,
                     size_t* size_out, absl::FunctionRef<cl_int()> describe) {
  const std::optional<Queue> known = FindQueue(queue);
  size_t bytes = 0;
  if (name == CL_QUEUE_PROPERTIES_ARRAY && known && known->list &&
      WEIR_CL(clGetCommandQueueInfo)(queue, name, size_t{0}, nullptr, &bytes) == CL_SUCCESS) {
    bytes = known->list->size() * sizeof(cl_queue_properties);
    if (value != nullptr && size < bytes) return CL_INVALID_VALUE;
    if (value != nullptr) std::ranges::copy(*known->list, static_cast<cl_queue_properties*>(value));
    if (size_out != nullptr) *size_out = bytes;
    return CL_SUCCESS;
  }
  const cl_int result = describe();
  if (name == CL_QUEUE_PROPERTIES && result == CL_SUCCESS && value != nullptr && known &&
      known->secret) {
    *static_cast<cl_command_queue_properties*>(value) &= ~kProfiling;
  }
  return result;
}

bool IsTimedInSecret(cl_event event) {
  const std::optional<Queue> queue =
      FindQueue(Ask<cl_command_queue>(WEIR_CL(clGetEventInfo), event, CL_EVENT_COMMAND_QUEUE));
  return queue && queue->secret;
}

}  // namespace weir::profile::opencl
