// The part of the profiler that is in libweir.so. Each row comes here once.

#include <dlfcn.h>

#include <cstdlib>
#include <utility>

#include "interposer/cuda/context_shapes.h"
#include "interposer/cuda/registry.h"
#include "interposer/hook/c_library.h"
#include "interposer/hook/hook.h"
#include "interposer/opencl/registry.h"
#include "interposer/profile/abi.h"
#include "interposer/profile/host.h"

namespace weir {
namespace {

// An InsideHook stands around whatever may call a driver.
constexpr profile::Host kHost{
    .find = FindDefinition,
    .wrap =
        [](const char* name, void* function) {
          const Export* hook = FindExport(name);
          return hook != nullptr ? hook->wrap(function) : function;
        },
    .inside_hook = InsideHook::Flag,
    .observe_stream = cuda::ObserveStream,
    .identify =
        [](cl_device_id device) {
          const InsideHook inside;
          return opencl::Identify(device);
        },
    .in_order =
        [](cl_command_queue queue) {
          const InsideHook inside;
          return opencl::Registry::Get().InOrder(queue);
        },
    .first_queue_of =
        [](cl_command_buffer_khr buffer) { return opencl::Registry::Get().FirstQueueOf(buffer); },
    .attach =
        [](cl_command_queue queue, std::shared_ptr<const void> data) {
          opencl::Registry::Get().Attach(queue, std::move(data));
        },
    .attachment = [](cl_command_queue queue) { return opencl::Registry::Get().Attachment(queue); },
    .count_borrowed = opencl::CountBorrowed,
};

const profile::Profiler* LoadProfiler() {
  if (!OnGlibc()) return nullptr;
  const char* path = secure_getenv(profile::kLibraryVariable);
  if (path == nullptr || path[0] != '/') return nullptr;
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? RealDlsym()(library, profile::kEntry) : nullptr;
  dlerror();
  if (entry == nullptr) return nullptr;
  return reinterpret_cast<profile::Entry>(entry)(&kHost, profile::kAbiVersion);
}

}  // namespace

void* FindProfilerWrapper(const char* name) {
  const profile::Profiler* profiler = LoadProfiler();
  if (profiler == nullptr) return nullptr;
  cuda::SetContextObserver(profiler->context_observer());
  return profiler->find_wrapper(name);
}

}  // namespace weir
