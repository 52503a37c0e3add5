#include "tests/cuda/programs/driver.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace weir::test {
namespace {

void* Symbol(const std::string& symbol) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) Die(dlerror());
  return dlsym(library, symbol.c_str());
}

// Like the runtime, it first asks cuGetProcAddress for itself.
template <class Function, class... Status>
void* ProcAddress(const char* symbol, int since, const char* name, int version, bool per_thread) {
  auto find = reinterpret_cast<Function>(Symbol(symbol));
  void* found = nullptr;
  Check(find("cuGetProcAddress", &found, since, 0, Status{}...), symbol);
  find = reinterpret_cast<Function>(found);
  found = nullptr;
  // The per-thread variants came with CUDA 7.
  find(name, &found, per_thread ? std::max(version, 7000) : version,
       per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0, Status{}...);
  return found;
}

void* Find(const char* name, int version, const std::string& suffix, const std::string& variant) {
  const char* setting = std::getenv("CUDA_ROUTE");
  const std::string route = setting != nullptr ? setting : "dlsym";
  const bool per_thread = std::getenv("CUDA_PER_THREAD") != nullptr && !variant.empty();
  const std::string symbol = name + suffix + (per_thread ? variant : "");
  void* found = nullptr;
  if (route == "dlsym") {
    found = Symbol(symbol);
  } else if (route == "linked" && LinkedSymbol != nullptr) {
    found = LinkedSymbol(symbol);
  } else if (route == "proc") {
    found = ProcAddress<PFN_cuGetProcAddress_v12000, CUdriverProcAddressQueryResult*>(
        "cuGetProcAddress_v2", 12000, name, version, per_thread);
  } else if (route == "proc-v1") {
    found = ProcAddress<PFN_cuGetProcAddress_v11030>("cuGetProcAddress", 11030, name, version,
                                                     per_thread);
  } else {
    Die("this build has no route called " + route);
  }
  if (found == nullptr) std::fprintf(stderr, "the driver has no %s\n", symbol.c_str());
  return found;
}

}  // namespace

const Driver& driver() {
  static const Driver functions = {
#define WEIR_FIND(name, version, suffix, ...) \
  reinterpret_cast<PFN_##name##_v##version>(Find(#name, version, #suffix, #__VA_ARGS__)),
      WEIR_DRIVER_FUNCTIONS(WEIR_FIND, WEIR_FIND)};
  return functions;
}

void Die(const std::string& why) {
  std::fprintf(stderr, "%s\n", why.c_str());
  _exit(1);
}

}  // namespace weir::test
