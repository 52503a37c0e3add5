// The part of the profiler that is in libweir.so. Each row comes here once.

#include <dlfcn.h>

#include <cstdlib>

#include "interposer/hook/hook.h"
#include "interposer/profile/abi.h"

namespace weir {
namespace {

void* WrapExport(const char* name, void* function) {
  const Export* hook = FindExport(name);
  return hook != nullptr ? hook->wrap(function) : function;
}

constexpr profile::Host kHost{.find = FindDefinition, .wrap = WrapExport};

}  // namespace

void* FindTap(const char* name) {
  const char* path = secure_getenv(profile::kLibraryVariable);
  if (path == nullptr || path[0] != '/') return nullptr;
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? RealDlsym()(library, profile::kEntry) : nullptr;
  dlerror();
  return entry != nullptr ? reinterpret_cast<profile::Entry>(entry)(&kHost, name) : nullptr;
}

}  // namespace weir
