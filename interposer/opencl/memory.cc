#include "interposer/opencl/memory.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "absl/time/clock.h"
#include "base/clock.h"

namespace weir::opencl {
namespace {

// How long a driver may take to report that it has freed what the program released.
constexpr absl::Duration kLateRefund = absl::Milliseconds(100);

struct Pointers {
  using Map = std::unordered_map<const void*, std::unique_ptr<Charge>>;

  Map::node_type Take(const void* pointer) {
    const std::lock_guard lock(mutex);
    return charges.extract(pointer);
  }

  std::mutex mutex;
  Map charges;
};

bool ChargePatiently(MemoryBudget& budget, size_t bytes) {
  if (budget.Charge(bytes)) return true;
  if (in_callback || bytes > budget.limit()) return false;
  Gatekeeper::Get().AwaitReleases();
  for (const absl::Time deadline = MonotonicNow() + kLateRefund; MonotonicNow() < deadline;) {
    Gatekeeper::Get().Refresh();
    if (budget.Charge(bytes)) return true;
    absl::SleepFor(absl::Milliseconds(1));
  }
  return budget.Charge(bytes);
}

}  // namespace

std::unique_ptr<Charge> Charge::Make(cl_context context, cl_device_id device, size_t bytes) {
  std::unique_ptr<Charge> charge(new Charge(bytes));
  for (cl_device_id each : device != nullptr ? std::vector{device} : DevicesIn(context)) {
    Tenant* tenant = Objects::Get().TenantOf(each);
    // Sub-devices share their root's budget.
    if (tenant == nullptr || std::ranges::count(charge->budgets_, &tenant->memory()) > 0) continue;
    if (!ChargePatiently(tenant->memory(), bytes)) return nullptr;
    charge->budgets_.push_back(&tenant->memory());
  }
  return charge;
}

Charge::~Charge() {
  for (MemoryBudget* budget : budgets_) budget->Refund(bytes_);
}

void Attach(std::unique_ptr<Charge> charge, cl_mem object) {
  const auto refund = [](cl_mem, void* held) { delete static_cast<Charge*>(held); };
  Charge* held = charge.release();
  if (Driver().clSetMemObjectDestructorCallback(object, refund, held) != CL_SUCCESS) delete held;
}

void Attach(std::unique_ptr<Charge> charge, void* pointer) {
  auto& pointers = Single<Pointers>();
  const std::lock_guard lock(pointers.mutex);
  pointers.charges[pointer] = std::move(charge);
}

void Refund(const void* pointer) { Single<Pointers>().Take(pointer); }

size_t OwnBytes(cl_mem object) {
  const auto getter = Driver().clGetMemObjectInfo;
  if (Query<cl_mem>(getter, object, CL_MEM_ASSOCIATED_MEMOBJECT).value_or(nullptr) != nullptr) {
    return 0;
  }
  return Query<size_t>(getter, object, CL_MEM_SIZE).value_or(0);
}

cl_int EnqueuesFree::Call(decltype(&clEnqueueSVMFree) real, cl_command_queue queue, cl_uint count,
                          void** pointers,
                          void (*callback)(cl_command_queue, cl_uint, void**, void*), void* data,
                          cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  std::vector<Pointers::Map::node_type> freed;
  if (callback == nullptr && pointers != nullptr) {
    for (void* pointer : std::span(pointers, count))
      freed.push_back(Single<Pointers>().Take(pointer));
  }
  const cl_int result =
      Transfers::Call(real, queue, count, pointers, callback, data, wait_count, wait_list, event);
  for (Pointers::Map::node_type& node : freed) {
    if (result != CL_SUCCESS && node)
      Attach(std::move(node.mapped()), const_cast<void*>(node.key()));
  }
  return result;
}

cl_int ShowsLimit::Call(decltype(&clGetDeviceInfo) real, cl_device_id device, cl_device_info name,
                        size_t size, void* value, size_t* size_out) {
  const cl_int result = real(device, name, size, value, size_out);
  const bool is_size = name == CL_DEVICE_GLOBAL_MEM_SIZE || name == CL_DEVICE_MAX_MEM_ALLOC_SIZE;
  if (result != CL_SUCCESS || value == nullptr || !is_size) return result;
  Tenant* tenant = Objects::Get().TenantOf(device);
  const cl_ulong limit =
      tenant != nullptr ? tenant->memory().limit() : MemoryBudget::LimitAtStart();
  auto& bytes = *static_cast<cl_ulong*>(value);
  if (limit != 0) bytes = std::min(bytes, limit);
  return result;
}

}  // namespace weir::opencl
