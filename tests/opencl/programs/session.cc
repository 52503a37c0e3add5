#include "tests/opencl/programs/session.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <numeric>

namespace weir::test {
namespace {

constexpr char kSource[] = R"(
kernel void advance(global uint* data, uint k) {
  data[get_global_id(0)] = data[get_global_id(0)] * 31 + k;
}
kernel void blend(global uint* into, global const uint* from) {
  into[get_global_id(0)] = into[get_global_id(0)] * 33 + from[get_global_id(0)];
})";

// One size, so that PoCL compiles each kernel once.
constexpr size_t kGroup = 64;

void Launch(cl_command_queue queue, cl_kernel kernel, std::span<const cl_event> waits,
            cl_event* event) {
  Check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &kWords, &kGroup, waits.size(),
                               waits.empty() ? nullptr : waits.data(), event));
  ++launches;
}

}  // namespace

void Check(cl_int result, std::source_location where) {
  if (result == CL_SUCCESS) return;
  std::fprintf(stderr, "%s:%u: OpenCL error %d\n", where.file_name(), where.line(), result);
  std::_Exit(1);
}

void Say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

void Say(const std::string& name, int64_t value) { Say(name + " " + std::to_string(value)); }

void Pause(const std::string& line) {
  Say(line);
  for (int letter = 0; letter != '\n' && letter != EOF;) letter = std::getchar();
}

int64_t Digest(std::span<const cl_uint> words) {
  return std::accumulate(words.begin(), words.end(), cl_uint{17},
                         [](cl_uint sum, cl_uint word) { return sum * 1000003 + word; });
}

cl_int StatusOf(cl_event event) {
  cl_int status = 0;
  Check(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr));
  return status;
}

int Started(std::span<const cl_event> events) {
  return static_cast<int>(
      std::ranges::count_if(events, [](cl_event event) { return StatusOf(event) <= CL_RUNNING; }));
}

Session::Session(size_t platform_index) {
  std::array<cl_platform_id, 8> platforms{};
  Check(clGetPlatformIDs(platforms.size(), platforms.data(), nullptr));
  platform = platforms.at(platform_index);
  cl_uint count = 0;
  Check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count));
  devices.resize(count);
  Check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr));
  context = clCreateContext(nullptr, count, devices.data(), nullptr, nullptr, Checked().out());
  const char* source = kSource;
  program = clCreateProgramWithSource(context, 1, &source, nullptr, Checked().out());
  Check(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
  step = NewKernel("advance");
  mix = NewKernel("blend");
}

cl_command_queue Session::NewQueue(cl_command_queue_properties properties, size_t device) const {
  return clCreateCommandQueue(context, devices.at(device), properties, Checked().out());
}

cl_mem Session::NewBuffer() const {
  std::array<cl_uint, kWords> words{};
  std::iota(words.begin(), words.end(), 0);
  return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, kBytes, words.data(), Checked().out());
}

cl_kernel Session::NewKernel(const char* name) const {
  return clCreateKernel(program, name, Checked().out());
}

cl_event Session::NewUserEvent() const { return clCreateUserEvent(context, Checked().out()); }

void Session::Step(cl_command_queue queue, cl_mem data, cl_uint k, std::span<const cl_event> waits,
                   cl_event* event) const {
  StepWith(step, queue, data, k, waits, event);
}

void Session::StepWith(cl_kernel kernel, cl_command_queue queue, cl_mem data, cl_uint k,
                       std::span<const cl_event> waits, cl_event* event) {
  Check(clSetKernelArg(kernel, 0, sizeof data, &data));
  Check(clSetKernelArg(kernel, 1, sizeof k, &k));
  Launch(queue, kernel, waits, event);
}

void Session::Mix(cl_command_queue queue, cl_mem into, cl_mem from, std::span<const cl_event> waits,
                  cl_event* event) const {
  Check(clSetKernelArg(mix, 0, sizeof into, &into));
  Check(clSetKernelArg(mix, 1, sizeof from, &from));
  Launch(queue, mix, waits, event);
}

int64_t Session::Read(cl_command_queue queue, cl_mem data) {
  std::array<cl_uint, kWords> words{};
  Check(clEnqueueReadBuffer(queue, data, CL_TRUE, 0, kBytes, words.data(), 0, nullptr, nullptr));
  return Digest(words);
}

void Session::RunOnHost(cl_command_queue queue, void (*function)(void*), cl_event* event) {
  Check(clEnqueueNativeKernel(queue, function, nullptr, 0, 0, nullptr, nullptr, 0, nullptr, event));
  ++launches;
}

bool Session::Has(const std::string& extension) const {
  std::vector<char> names(1 << 16);
  Check(clGetDeviceInfo(devices[0], CL_DEVICE_EXTENSIONS, names.size(), names.data(), nullptr));
  return (" " + std::string(names.data()) + " ").find(" " + extension + " ") != std::string::npos;
}

cl_command_buffer_khr Session::Record(std::span<const cl_command_queue> queues, cl_mem data,
                                      cl_bitfield flags, cl_mutable_command_khr* handle) const {
  const std::array<cl_command_buffer_properties_khr, 3> properties = {CL_COMMAND_BUFFER_FLAGS_KHR,
                                                                      flags, 0};
  cl_command_buffer_khr buffer = WEIR_EXTENSION(*this, clCreateCommandBufferKHR)(
      queues.size(), queues.data(), flags != 0 ? properties.data() : nullptr, Checked().out());
  cl_sync_point_khr before = 0;
  for (cl_uint i = 0; i < queues.size(); ++i) {
    // Older drivers read the arguments at each replay, so the kernel is the buffer's own.
    cl_kernel kernel = NewKernel("advance");
    const cl_uint k = 7 + i;
    Check(clSetKernelArg(kernel, 0, sizeof data, &data));
    Check(clSetKernelArg(kernel, 1, sizeof k, &k));
    cl_sync_point_khr point = 0;
    Check(WEIR_EXTENSION(*this, clCommandNDRangeKernelKHR)(
        buffer, queues.size() > 1 ? queues[i] : nullptr, nullptr, kernel, 1, nullptr, &kWords,
        &kGroup, i > 0 ? 1 : 0, i > 0 ? &before : nullptr, &point, handle));
    before = point;
  }
  Check(WEIR_EXTENSION(*this, clFinalizeCommandBufferKHR)(buffer));
  return buffer;
}

}  // namespace weir::test
