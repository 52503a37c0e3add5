// Measures the host time that weir adds to a CUDA launch. Run it through `weir run`.
//
// One process launches an empty kernel through weir's hook and straight through the driver, in
// alternating blocks, so that both see the same machine.

#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

constexpr char kPtx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry empty() { ret; }";
// Fewer than fill the driver's queue, which would measure the device instead.
constexpr int kLaunches = 512;
constexpr int kBlocks = 400;

void Check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "launch_cost: %s returned %d\n", call, result);
  std::exit(1);
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

#define FIND(find, name) reinterpret_cast<decltype(&name)>(find(driver, #name))
#define CALL(name, ...) Check(FIND(dlsym, name)(__VA_ARGS__), #name)

int main() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) Check(CUDA_ERROR_NO_DEVICE, "loading libcuda.so.1");
  const auto unhooked_dlsym =
      reinterpret_cast<decltype(&dlsym)>(dlsym(dlopen("libc.so.6", RTLD_NOW), "dlsym"));
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  CALL(cuInit, 0);
  CALL(cuDevicePrimaryCtxRetain, &context, 0);
  CALL(cuCtxSetCurrent, context);
  CALL(cuModuleLoadData, &module, kPtx);
  CALL(cuModuleGetFunction, &kernel, module, "empty");

  const auto time = [&](decltype(&cuLaunchKernel) launch) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kLaunches; ++i) {
      Check(launch(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr), "cuLaunchKernel");
    }
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    CALL(cuStreamSynchronize, nullptr);
    return took.count() / kLaunches;
  };
  std::vector<double> direct;
  std::vector<double> added;
  for (int block = 0; block < kBlocks; ++block) {
    direct.push_back(time(FIND(unhooked_dlsym, cuLaunchKernel)));
    added.push_back(time(FIND(dlsym, cuLaunchKernel)) - direct.back());
  }
  std::printf("a launch takes %.0f ns, and weir adds %.0f ns\n", Median(direct), Median(added));
}
