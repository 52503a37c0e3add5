// Allocates device memory as each line of input says, and answers with the error code.
//
//   KIND MIB   allocates              view      a sub-buffer and an image of the newest buffer
//   use        launches on it         free      frees the newest allocation
//   sizes      the device's memory and largest allocation in MiB, which it also says as it starts

#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include "tests/opencl/programs/session.h"

namespace weir::test {
namespace {

std::string Sizes() {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  Check(clGetPlatformIDs(1, &platform, nullptr));
  Check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
  const auto mebibytes = [&](cl_device_info name) {
    cl_ulong bytes = 0;
    clGetDeviceInfo(device, name, sizeof bytes, &bytes, nullptr);
    return std::to_string(bytes >> 20);
  };
  return mebibytes(CL_DEVICE_GLOBAL_MEM_SIZE) + " " + mebibytes(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
}

class Allocator : Session {
 public:
  cl_int Do(const std::string& verb, size_t mebibytes) {
    const size_t bytes = mebibytes << 20;
    cl_int error = CL_SUCCESS;
    if (verb == "buffer") {
      Keep(clCreateBuffer(context, 0, bytes, nullptr, &error));
    } else if (verb == "over-svm" || verb == "copy-of-svm") {
      const cl_mem_flags flags = verb == "over-svm" ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR;
      Keep(clCreateBuffer(context, flags, bytes, newest_pointer_, &error));
    } else if (verb == "image") {
      Keep(clCreateImage2D(context, 0, &kFormat, 1024, 64 * mebibytes, 0, nullptr, &error));
    } else if (verb == "svm") {
      return Keep(clSVMAlloc(context, 0, bytes, 0), clSVMFree);
    } else if (verb == "queued-svm") {
      return Keep(clSVMAlloc(context, 0, bytes, 0), [this](cl_context, void* pointer) {
        Check(clEnqueueSVMFree(queue_, 1, &pointer, nullptr, nullptr, 0, nullptr, nullptr));
      });
    } else if (verb == "arm") {
      return Keep(WEIR_EXTENSION(*this, clSVMAllocARM)(context, 0, bytes, 0),
                  WEIR_EXTENSION(*this, clSVMFreeARM));
    } else if (verb == "usm") {
      auto* allocate = WEIR_EXTENSION(*this, clDeviceMemAllocINTEL);
      Keep(allocate(context, devices[0], nullptr, bytes, 0, &error),
           WEIR_EXTENSION(*this, clMemFreeINTEL));
    } else if (verb == "view") {
      const cl_buffer_region region = {0, 1 << 20};
      const cl_image_desc row = {
          CL_MEM_OBJECT_IMAGE1D_BUFFER, 1024, 0, 0, 0, 0, 0, 0, 0, {newest_}};
      Keep(clCreateSubBuffer(newest_, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, Checked().out()));
      Keep(clCreateImage(context, 0, &kFormat, &row, nullptr, &error));
    } else if (verb == "use") {
      Step(queue_, newest_, 1);
    } else {
      frees_.back()();
      frees_.pop_back();
    }
    return error;
  }

 private:
  static constexpr cl_image_format kFormat = {CL_RGBA, CL_FLOAT};

  void Keep(cl_mem memory) {
    if (memory == nullptr) return;
    newest_ = memory;
    frees_.emplace_back([memory] { Check(clReleaseMemObject(memory)); });
  }

  cl_int Keep(void* pointer, const std::function<void(cl_context, void*)>& free) {
    newest_pointer_ = pointer;
    if (pointer != nullptr) frees_.emplace_back([=, this] { free(context, pointer); });
    return pointer != nullptr ? CL_SUCCESS : CL_MEM_OBJECT_ALLOCATION_FAILURE;
  }

  cl_command_queue queue_ = NewQueue();
  cl_mem newest_ = nullptr;
  void* newest_pointer_ = nullptr;
  std::vector<std::function<void()>> frees_;
};

}  // namespace
}  // namespace weir::test

int main() {
  using weir::test::Say;
  Say(weir::test::Sizes());
  weir::test::Allocator allocator;
  for (char line[64]; std::fgets(line, sizeof line, stdin) != nullptr;) {
    char word[sizeof line] = "";
    size_t mebibytes = 0;
    std::sscanf(line, "%s %zu", word, &mebibytes);
    const std::string verb = word;
    Say(verb == "sizes" ? weir::test::Sizes() : std::to_string(allocator.Do(verb, mebibytes)));
  }
}
