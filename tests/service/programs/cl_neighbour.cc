// An OpenCL program that checks its own results, and ends with status 1 at a wrong one. It says
// "ready", and then follows its argument:
//
//   steps   runs kernels for good, and answers each line with the number of rounds it has checked
//   fill    checks one fill for each line, and answers "ok"; it compiles nothing
//   hog     stays busy for good, and for each line forks a worker that lives until the input ends

#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <string>
#include <thread>

namespace {

constexpr size_t kWords = 64;
using Words = std::array<cl_uint, kWords>;

void Require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "failed: %s\n", what);
  _exit(1);
}

void Say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

bool AwaitLine() { return std::getchar() != EOF; }

void Compare(cl_command_queue queue, cl_mem data, const Words& expected) {
  Words found{};
  Require(clEnqueueReadBuffer(queue, data, CL_TRUE, 0, sizeof found, found.data(), 0, nullptr,
                              nullptr) == CL_SUCCESS,
          "read");
  Require(found == expected, "wrong result");
}

void Fill(cl_command_queue queue, cl_mem data, cl_uint value) {
  Require(clEnqueueFillBuffer(queue, data, &value, sizeof value, 0, sizeof(Words), 0, nullptr,
                              nullptr) == CL_SUCCESS,
          "fill");
  Words expected;
  expected.fill(value);
  Compare(queue, data, expected);
}

// A step that is lost, repeated or out of order changes every later result.
[[noreturn]] void Step(cl_context context, cl_command_queue queue, cl_mem data,
                       std::atomic<int64_t>& rounds) {
  const char* source =
      "kernel void next(global uint* d, uint k) { uint i = get_global_id(0); "
      "d[i] = d[i] * 31 + k + i; }";
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  Require(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr) == CL_SUCCESS, "build");
  cl_kernel kernel = clCreateKernel(program, "next", nullptr);
  clSetKernelArg(kernel, 0, sizeof data, &data);
  Fill(queue, data, 0);
  Words expected{};
  for (cl_uint k = 0;; ++rounds) {
    for (int left = 1 + static_cast<int>(rounds % 40); left > 0; --left, ++k) {
      clSetKernelArg(kernel, 1, sizeof k, &k);
      Require(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &kWords, &kWords, 0, nullptr,
                                     nullptr) == CL_SUCCESS,
              "launch");
      for (cl_uint i = 0; i < kWords; ++i) expected[i] = expected[i] * 31 + k + i;
    }
    Compare(queue, data, expected);
    usleep(10'000);
  }
}

void Hog(cl_command_queue queue) {
  // A sleeping command is busy without taking a core.
  Require(clEnqueueNativeKernel(
              queue, [](void*) { sleep(600); }, nullptr, 0, 0, nullptr, nullptr, 0, nullptr,
              nullptr) == CL_SUCCESS,
          "native kernel");
  clFlush(queue);
  while (AwaitLine()) {
    pollfd hangup{.fd = STDIN_FILENO, .events = 0, .revents = 0};
    const pid_t worker = fork();
    if (worker == 0) _exit(poll(&hangup, 1, /*timeout=*/120'000));
    Say(std::to_string(worker));
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  Require(clGetPlatformIDs(1, &platform, nullptr) == CL_SUCCESS &&
              clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr) == CL_SUCCESS,
          "no device");
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
  cl_mem data = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(Words), nullptr, nullptr);
  Say("ready");

  std::atomic<int64_t> rounds = 0;
  if (mode == "steps") {
    std::thread([&] { Step(context, queue, data, rounds); }).detach();
    while (AwaitLine()) Say(std::to_string(rounds));
  } else if (mode == "hog") {
    Hog(queue);
  } else {
    for (cl_uint value = 1; AwaitLine(); Say("ok")) Fill(queue, data, value++);
  }
  _exit(0);
}
