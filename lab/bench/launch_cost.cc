// Measures the host time that weir adds to a CUDA launch. Run it through `weir run`.
//
// One process launches an empty kernel through weir's hook and straight through the driver, in
// alternating blocks, so that both see the same machine. It then does the same with cold caches,
// as a framework's own work leaves them between two launches.

#include <cuda.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace {

constexpr char kPtx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry empty() { ret; }";
// Fewer than fill the driver's queue, which would measure the device instead.
constexpr int kLaunches = 512;
constexpr int kBlocks = 400;
constexpr int kColdLaunches = 25;

using Launch = decltype(&cuLaunchKernel);

void Check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "launch_cost: %s returned %d\n", call, result);
  std::exit(1);
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Runs code and writes data in more pages than a TLB holds.
class Clutter {
 public:
  Clutter() {
    for (size_t page = 0; page < kPages; ++page) {
      std::memset(Piece(code_, page), kNop, kPiece - 1);
      Piece(code_, page)[kPiece - 1] = kReturn;
    }
  }

  void Run() const {
    for (size_t page = 0; page < kPages; ++page) {
      reinterpret_cast<void (*)()>(Piece(code_, page))();
      std::memset(Piece(data_, page), 1, kPiece);
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

 private:
  static constexpr size_t kPages = 1500;
  static constexpr size_t kPage = 4096;
  static constexpr size_t kPiece = 256;
  static constexpr uint8_t kNop = 0x90;
  static constexpr uint8_t kReturn = 0xc3;

  static uint8_t* Map(int protection) {
    void* pages = mmap(nullptr, kPages * kPage, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) Check(CUDA_ERROR_OUT_OF_MEMORY, "mmap");
    madvise(pages, kPages * kPage, MADV_NOHUGEPAGE);
    return static_cast<uint8_t*>(pages);
  }

  static uint8_t* Piece(uint8_t* pages, size_t page) {
    return pages + page * kPage + page * kPiece % kPage;
  }

  uint8_t* const code_ = Map(PROT_READ | PROT_WRITE | PROT_EXEC);
  uint8_t* const data_ = Map(PROT_READ | PROT_WRITE);
};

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

  void* no_arguments = nullptr;
  const auto time = [&](Launch launch, int count) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; ++i) {
      Check(launch(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, &no_arguments, nullptr), "cuLaunchKernel");
    }
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    return took.count() / count;
  };
  const auto compare = [&](const char* what, const auto& block) {
    std::vector<double> direct;
    std::vector<double> added;
    for (int i = 0; i < kBlocks; ++i) {
      direct.push_back(block(FIND(unhooked_dlsym, cuLaunchKernel)));
      CALL(cuStreamSynchronize, nullptr);
      added.push_back(block(FIND(dlsym, cuLaunchKernel)) - direct.back());
      CALL(cuStreamSynchronize, nullptr);
    }
    std::printf("%s takes %.0f ns, and weir adds %.0f ns\n", what, Median(direct), Median(added));
  };
  compare("a launch", [&](Launch launch) { return time(launch, kLaunches); });

  const Clutter clutter;
  compare("a cold launch", [&](Launch launch) {
    std::vector<double> took;
    for (int i = 0; i < kColdLaunches; ++i) {
      clutter.Run();
      took.push_back(time(launch, 1));
    }
    return Median(took);
  });
}
