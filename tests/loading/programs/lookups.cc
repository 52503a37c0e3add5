// Prints what a program can learn from look-ups, as its argument says:
//
//   absent, local, global   dlsym, with no driver or with one loaded in that way
//   proc                    cuGetProcAddress

#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>

#include <cstdio>
#include <initializer_list>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

void Look(const char* how, void* handle, const char* name) {
  dlerror();
  const void* found = dlsym(handle, name);
  const char* error = dlerror();
  std::printf("%s %s: %s, %s\n", how, name, found != nullptr ? "found" : "missing",
              error != nullptr ? error : "no error");
}

void CallLookalikes() {
  for (const char* name : {"cuLaunchKernelLookalike", "clLookalike"}) {
    std::vector<int> depths(8);
    {
      std::vector<std::jthread> threads;
      threads.reserve(depths.size());
      for (int& depth : depths) {
        threads.emplace_back([&depth, name] {
          for (int i = 0; i < 200; ++i) {
            if (void* found = dlsym(RTLD_DEFAULT, name))
              depth += reinterpret_cast<int (*)()>(found)();
          }
        });
      }
    }
    for (const int depth : depths) std::printf("%s went %d deep\n", name, depth);
  }
}

void LookUpSymbols(void* driver) {
  void* libc = dlopen("libc.so.6", RTLD_NOW);
  void* self = dlopen(nullptr, RTLD_NOW);
  for (const char* name :
       {"cuInit", "cuLaunchKernel", "cuLaunchKernel_ptsz", "cuGetProcAddress_v2", "cuLaunchKerne",
        "cuLaunchKernel_v9", "cuLaunch", "cuserid", "clEnqueueNDRangeKernel", "clock", "cu", ""}) {
    Look("default", RTLD_DEFAULT, name);
    Look("next", RTLD_NEXT, name);
    Look("self", self, name);
    Look("libc", libc, name);
    if (driver != nullptr) Look("driver", driver, name);
  }
  CallLookalikes();
  // A wrapper with nothing behind it must learn so.
  if (void* found = dlsym(RTLD_DEFAULT, "cuLaunchKernel")) {
    const auto launch = reinterpret_cast<decltype(&cuLaunchKernel)>(found);
    std::printf("a launch returns %d\n",
                launch(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  }
}

// Addresses differ under weir, so this numbers them: those that are equal natively must stay so.
void AskForAddresses(void* driver) {
  const auto first =
      reinterpret_cast<PFN_cuGetProcAddress_v11030>(dlsym(driver, "cuGetProcAddress"));
  const auto second =
      reinterpret_cast<PFN_cuGetProcAddress_v12000>(dlsym(driver, "cuGetProcAddress_v2"));
  std::map<void*, size_t> numbers = {{nullptr, 0}};
  const auto number = [&](void* found) {
    return numbers.emplace(found, numbers.size()).first->second;
  };
  for (const char* name :
       {"cuGetProcAddress", "cuInit", "cuLaunchKernel", "cuLaunchKernel_ptsz", "cuMemcpyBatchAsync",
        "cuMemPrefetchAsync", "cuCtxCreate", "cuNothing", "", static_cast<const char*>(nullptr)}) {
    for (const int version : {0, 4000, 11030, 12000, 12080, 13000, 99000}) {
      for (const cuuint64_t flags : {0, 1, 2, 64}) {
        void* old = nullptr;
        void* found = nullptr;
        auto status = CU_GET_PROC_ADDRESS_SUCCESS;
        const CUresult old_result = first(name, &old, version, flags);
        const CUresult result = second(name, &found, version, flags, &status);
        std::printf("%s %d %lu: %d %d, status %d, address %zu", name != nullptr ? name : "null",
                    version, flags, old_result, result, status, number(old));
        std::printf(" %zu\n", number(found));
      }
    }
  }
  std::printf("nowhere to put it: %d\n", second("cuLaunchKernel", nullptr, 13000, 0, nullptr));
  for (const char* symbol : {"cuLaunchKernel", "cuLaunchKernel_ptsz", "cuMemcpyBatchAsync_v2"}) {
    std::printf("%s is address %zu\n", symbol, number(dlsym(driver, symbol)));
  }
}

}  // namespace

int main(int, char** arguments) {
  const std::string mode = arguments[1];
  void* driver = dlopen(mode == "absent" ? "libcuda.so.0" : "libcuda.so.1",
                        RTLD_NOW | (mode == "global" ? RTLD_GLOBAL : RTLD_LOCAL));
  std::printf("dlopen: %s\n", driver != nullptr ? "loaded" : dlerror());
  if (mode == "proc") {
    AskForAddresses(driver);
  } else {
    LookUpSymbols(driver);
  }
}
