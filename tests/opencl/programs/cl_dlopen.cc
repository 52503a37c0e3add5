// A program that is not linked to OpenCL, and reaches it through dlopen and dlsym.

#include <dlfcn.h>

#include <cstdio>

#include "interposer/opencl/api.h"

int main() {
  void* loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
#define WEIR_CALL(name) reinterpret_cast<decltype(&name)>(dlsym(loader, #name))
  const auto pause = [](const char* line, int number) {
    std::printf(line, number);
    std::fflush(stdout);
    std::getchar();
  };
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  WEIR_CALL(clGetPlatformIDs)(1, &platform, nullptr);
  WEIR_CALL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
  cl_context context = WEIR_CALL(clCreateContext)(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = WEIR_CALL(clCreateCommandQueue)(context, device, 0, nullptr);
  int word = 42;
  cl_mem data = WEIR_CALL(clCreateBuffer)(context, 0, sizeof word, nullptr, nullptr);

  pause("? hold\n", 0);
  cl_event event = nullptr;
  WEIR_CALL(clEnqueueFillBuffer)(queue, data, &word, 4, 0, 4, 0, nullptr, &event);
  WEIR_CALL(clFlush)(queue);
  pause("? wait\n", 0);
  cl_int status = 0;
  WEIR_CALL(clGetEventInfo)(event, CL_EVENT_COMMAND_EXECUTION_STATUS, 4, &status, nullptr);
  pause("? release %d 1\n", status <= CL_RUNNING ? 1 : 0);

  word = 0;
  WEIR_CALL(clEnqueueReadBuffer)(queue, data, CL_TRUE, 0, 4, &word, 0, nullptr, nullptr);
  WEIR_CALL(clFinish)(queue);
  dlclose(loader);
  pause("word %d\nend\n", word);
}
