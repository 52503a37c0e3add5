#include "interposer/opencl/driver.h"

#include <atomic>
#include <memory>

#include "interposer/hook/lookup.h"

namespace weir::opencl {
namespace {

constinit std::atomic<const cl_icd_dispatch*> driver{nullptr};

template <class Function>
void Find(Function& function, const char* name) {
  function = reinterpret_cast<Function>(FindDefinition(name));
  KeepLoaded(reinterpret_cast<void*>(function));
}

std::unique_ptr<cl_icd_dispatch> FindLoader() {
  auto table = std::make_unique<cl_icd_dispatch>();
#define WEIR_FIND(name) Find(table->name, #name)
  WEIR_FIND(clCreateContext);
  WEIR_FIND(clCreateUserEvent);
  WEIR_FIND(clEnqueueBarrierWithWaitList);
  WEIR_FIND(clFlush);
  WEIR_FIND(clGetCommandQueueInfo);
  WEIR_FIND(clGetContextInfo);
  WEIR_FIND(clGetDeviceIDs);
  WEIR_FIND(clGetDeviceInfo);
  WEIR_FIND(clGetEventInfo);
  WEIR_FIND(clGetKernelInfo);
  WEIR_FIND(clGetMemObjectInfo);
  WEIR_FIND(clGetPlatformIDs);
  WEIR_FIND(clGetPlatformInfo);
  WEIR_FIND(clGetProgramInfo);
  WEIR_FIND(clGetSamplerInfo);
  WEIR_FIND(clReleaseEvent);
  WEIR_FIND(clReleaseMemObject);
  WEIR_FIND(clRetainEvent);
  WEIR_FIND(clSetMemObjectDestructorCallback);
  WEIR_FIND(clSetUserEventStatus);
  WEIR_FIND(clWaitForEvents);
#undef WEIR_FIND
  return table;
}

}  // namespace

// No guarded static: the search takes the dynamic loader's lock, which a second caller may hold.
const cl_icd_dispatch& Driver() {
  const cl_icd_dispatch* table = driver.load(std::memory_order_acquire);
  if (table == nullptr) [[unlikely]] {
    std::unique_ptr<cl_icd_dispatch> found = FindLoader();
    if (driver.compare_exchange_strong(table, found.get())) table = found.release();
  }
  return *table;
}

void SetLayerTarget(const cl_icd_dispatch* target) {
  KeepLoaded(reinterpret_cast<void*>(target->clGetEventInfo));
  const cl_icd_dispatch* none = nullptr;
  driver.compare_exchange_strong(none, target);
}

}  // namespace weir::opencl
