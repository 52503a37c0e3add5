#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "cli/sandbox/workload/device.h"

namespace weir::workload {
namespace {

constexpr char kSource[] = R"(
kernel void churn(global uint* cells, uint rounds, uint increment) {
  uint x = cells[get_global_id(0)];
  for (uint i = 0; i < rounds; ++i) x = x * 1664525u + increment;
  cells[get_global_id(0)] = x;
}
)";

const Library& Loader() {
  static const Library loader("libOpenCL.so.1");
  return loader;
}

void Check(cl_int result, const char* call) {
  if (result != CL_SUCCESS) Fail(call + (" failed with OpenCL error " + std::to_string(result)));
}

// For the calls that return an object, and take a place for their error last.
template <class Function, class... Arguments>
auto Make(const char* call, Function function, Arguments... arguments) {
  cl_int result = CL_SUCCESS;
  auto object = function(arguments..., &result);
  Check(result, call);
  return object;
}

#define WEIR_CL(name, ...) Check(WEIR_FUNCTION(Loader(), name)(__VA_ARGS__), #name)
#define WEIR_CL_MAKE(name, ...) Make(#name, WEIR_FUNCTION(Loader(), name), __VA_ARGS__)

template <class Value>
Value Info(cl_device_id device, cl_device_info what) {
  Value value{};
  WEIR_CL(clGetDeviceInfo, device, what, sizeof value, &value, nullptr);
  return value;
}

bool Is(cl_device_id device, cl_device_type type) {
  return (Info<cl_device_type>(device, CL_DEVICE_TYPE) & type) != 0;
}

// A loader reports having no platform, and a platform no device, as an error.
std::vector<cl_platform_id> Platforms() {
  cl_uint count = 0;
  if (WEIR_FUNCTION(Loader(), clGetPlatformIDs)(0, nullptr, &count) != CL_SUCCESS) count = 0;
  std::vector<cl_platform_id> platforms(count);
  if (count > 0) WEIR_CL(clGetPlatformIDs, count, platforms.data(), nullptr);
  return platforms;
}

// GPUs first.
std::vector<cl_device_id> Devices() {
  std::vector<cl_device_id> all;
  for (cl_platform_id platform : Platforms()) {
    cl_uint count = 0;
    const auto list = WEIR_FUNCTION(Loader(), clGetDeviceIDs);
    if (list(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS || count == 0)
      continue;
    all.resize(all.size() + count);
    WEIR_CL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, count, &all[all.size() - count], nullptr);
  }
  std::ranges::stable_partition(all, [](cl_device_id id) { return Is(id, CL_DEVICE_TYPE_GPU); });
  return all;
}

class OpenCl final : public KernelRunner {
 public:
  explicit OpenCl(cl_device_id device)
      : is_cpu_(Is(device, CL_DEVICE_TYPE_CPU)),
        count_(Info<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS) * kThreadsPerUnit) {
    cl_context context = WEIR_CL_MAKE(clCreateContext, nullptr, 1, &device, nullptr, nullptr);
    queue_ = WEIR_CL_MAKE(clCreateCommandQueue, context, device, 0);
    const char* source = kSource;
    cl_program program = WEIR_CL_MAKE(clCreateProgramWithSource, context, 1, &source, nullptr);
    WEIR_CL(clBuildProgram, program, 1, &device, "", nullptr, nullptr);
    kernel_ = WEIR_CL_MAKE(clCreateKernel, program, "churn");
    size_t largest = 0;
    WEIR_CL(clGetKernelWorkGroupInfo, kernel_, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof largest,
            &largest, nullptr);
    while (group_ > std::max<size_t>(largest, 1)) group_ /= 2;

    std::vector<uint32_t> cells(count_);
    std::iota(cells.begin(), cells.end(), 0);
    cells_ = WEIR_CL_MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, count_ * sizeof cells[0],
                          cells.data());
    WEIR_CL(clSetKernelArg, kernel_, 0, sizeof cells_, &cells_);
  }

  bool is_cpu() const override { return is_cpu_; }

  void Launch(uint32_t rounds, uint32_t increment, bool marked) override {
    WEIR_CL(clSetKernelArg, kernel_, 1, sizeof rounds, &rounds);
    WEIR_CL(clSetKernelArg, kernel_, 2, sizeof increment, &increment);
    WEIR_CL(clEnqueueNDRangeKernel, queue_, kernel_, 1, nullptr, &count_, &group_, 0, nullptr,
            marked ? &marks_.emplace_back() : nullptr);
    if (marked) WEIR_CL(clFlush, queue_);
  }

  void AwaitMark() override {
    WEIR_CL(clWaitForEvents, 1, &marks_.front());
    WEIR_CL(clReleaseEvent, marks_.front());
    marks_.pop_front();
  }

  void Finish() override { WEIR_CL(clFinish, queue_); }

  std::vector<uint32_t> Read() override {
    std::vector<uint32_t> cells(count_);
    WEIR_CL(clEnqueueReadBuffer, queue_, cells_, CL_TRUE, 0, count_ * sizeof cells[0], cells.data(),
            0, nullptr, nullptr);
    return cells;
  }

 private:
  const bool is_cpu_;
  const size_t count_;
  size_t group_ = kGroupSize;
  cl_command_queue queue_ = nullptr;
  cl_kernel kernel_ = nullptr;
  cl_mem cells_ = nullptr;
  std::deque<cl_event> marks_;
};

}  // namespace

std::unique_ptr<KernelRunner> OpenOpenCl(size_t index) {
  const std::vector<cl_device_id> devices = Devices();
  if (index >= devices.size()) Fail("there is no OpenCL device " + std::to_string(index));
  return std::make_unique<OpenCl>(devices[index]);
}

void SurveyOpenCl() {
  if (!Loader().error().empty()) return Reply({"missing", Loader().error()});
  Reply({"library", Loader().path()});
  char name[1024] = "";
  for (cl_platform_id platform : Platforms()) {
    WEIR_CL(clGetPlatformInfo, platform, CL_PLATFORM_NAME, sizeof name, name, nullptr);
    Reply({"platform", name});
  }
  for (cl_device_id device : Devices()) {
    WEIR_CL(clGetDeviceInfo, device, CL_DEVICE_NAME, sizeof name, name, nullptr);
    Reply({"device", name});
  }
}

}  // namespace weir::workload
