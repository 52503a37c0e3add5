#include <utility>

#include "interposer/profile/opencl.h"

namespace weir::profile {
namespace {

constexpr cl_command_queue_properties kProfiling = CL_QUEUE_PROFILING_ENABLE;

cl_command_queue Created(cl_command_queue handle, cl_device_id device,
                         cl_command_queue_properties asked,
                         std::optional<std::vector<cl_queue_properties>> list = std::nullopt) {
  if (handle == nullptr) return nullptr;
  const opencl::Identity identity = host().identify(device);
  ProfiledQueue queue{.device_handle = device,
                      .device = {.index = identity.index},
                      .hidden = (asked & (kProfiling | CL_QUEUE_ON_DEVICE)) == 0,
                      .list = std::move(list)};
  identity.name.copy(queue.device.name.data(), queue.device.name.size() - 1);
  host().attach(handle, std::make_shared<ProfiledQueue>(std::move(queue)));
  return handle;
}

}  // namespace

std::shared_ptr<const ProfiledQueue> FindQueue(cl_command_queue queue) {
  return std::static_pointer_cast<const ProfiledQueue>(host().attachment(queue));
}

cl_command_queue QueueOf(cl_event event) {
  return opencl::Query<cl_command_queue>(WEIR_CL(clGetEventInfo), event, CL_EVENT_COMMAND_QUEUE)
      .value_or(nullptr);
}

cl_command_queue CreateQueue(
    cl_device_id device, cl_command_queue_properties properties,
    absl::FunctionRef<cl_command_queue(cl_command_queue_properties)> create) {
  return Created(create(properties | kProfiling), device, properties);
}

cl_command_queue CreateQueue(
    cl_device_id device, const cl_queue_properties* list,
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
  if ((asked & CL_QUEUE_ON_DEVICE) != 0) return Created(create(list), device, asked);

  std::vector<cl_queue_properties> changed = given;
  if (list == nullptr) changed.push_back(0);
  if (bits) {
    changed[*bits] |= kProfiling;
  } else {
    changed.insert(changed.begin(), {CL_QUEUE_PROPERTIES, kProfiling});
  }
  return Created(create(changed.data()), device, asked, std::move(given));
}

cl_int ChangeQueue(cl_command_queue queue, cl_command_queue_properties properties, cl_bool enable,
                   cl_command_queue_properties* before,
                   absl::FunctionRef<cl_int(cl_command_queue_properties)> change) {
  const auto known = FindQueue(queue);
  const cl_int result = change(known && !enable ? properties & ~kProfiling : properties);
  if (result != CL_SUCCESS || !known) return result;
  if (known->hidden && before != nullptr) *before &= ~kProfiling;
  if ((properties & kProfiling) != 0) {
    auto changed = std::make_shared<ProfiledQueue>(*known);
    changed->hidden = !enable;
    host().attach(queue, std::move(changed));
  }
  return result;
}

cl_int DescribeQueue(cl_command_queue queue, cl_uint name, size_t size, void* value,
                     size_t* size_out, absl::FunctionRef<cl_int()> describe) {
  const auto known = FindQueue(queue);
  size_t bytes = 0;
  if (name == CL_QUEUE_PROPERTIES_ARRAY && known && known->list &&
      WEIR_CL(clGetCommandQueueInfo)(queue, name, size_t{0}, nullptr, &bytes) == CL_SUCCESS) {
    return opencl::Answer(known->list->data(), known->list->size() * sizeof(cl_queue_properties),
                          size, value, size_out);
  }
  const cl_int result = describe();
  if (name == CL_QUEUE_PROPERTIES && result == CL_SUCCESS && value != nullptr && known &&
      known->hidden) {
    *static_cast<cl_command_queue_properties*>(value) &= ~kProfiling;
  }
  return result;
}

}  // namespace weir::profile
