// Runs the scenes that its arguments name. Their launches are known to test_opencl.py.

#include <unistd.h>

#include <array>
#include <functional>
#include <map>
#include <thread>

#include "tests/opencl/programs/session.h"

namespace weir::test {
namespace {

constexpr char kSource[] = R"(
kernel void tile(global uint* data, local uint* scratch) {
  local uint fixed[64];
  const size_t i = get_local_id(0);
  fixed[i] = scratch[i] = data[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  data[63] = fixed[data[0] % 4] + scratch[data[1] % 4];
}
kernel void spin(global uint* data) {
  for (uint i = 0; i < 3000000; ++i) data[0] = data[0] * data[0] + i;
})";

struct Scenes : Session {
  Scenes() {
    const char* source = kSource;
    cl_program more = clCreateProgramWithSource(context, 1, &source, nullptr, Checked().out());
    Check(clBuildProgram(more, 0, nullptr, "", nullptr, nullptr));
    tile = clCreateKernel(more, "tile", Checked().out());
    spin = clCreateKernel(more, "spin", Checked().out());
    Check(clSetKernelArg(tile, 0, sizeof data, &data));
    Check(clSetKernelArg(tile, 1, 1000, nullptr));
    Check(clSetKernelArg(spin, 0, sizeof data, &data));
  }

  void Sizes() const {
    for (cl_uint k = 0; k < 5; ++k) Step(queue, data, k);
    const std::array<size_t, 3> global = {16, 6, 2};
    const std::array<size_t, 3> local = {4, 3, 1};
    const auto launch = [&](cl_uint dimensions, const size_t* group) {
      return clEnqueueNDRangeKernel(queue, tile, dimensions, nullptr, global.data(), group, 0,
                                    nullptr, nullptr);
    };
    Check(launch(3, local.data()));
    Check(launch(2, nullptr));
    Say("refused", launch(0, nullptr));
    Check(clEnqueueTask(queue, spin, 0, nullptr, nullptr));
    Check(clFinish(queue));
    cl_ulong bytes = 0;
    Check(clGetKernelWorkGroupInfo(tile, devices[0], CL_KERNEL_LOCAL_MEM_SIZE, sizeof bytes, &bytes,
                                   nullptr));
    Say("local", static_cast<int64_t>(bytes));
  }

  void OtherThreadAndDevice() const {
    std::thread([this] {
      cl_command_queue other = NewQueue(0, devices.size() - 1);
      Step(other, data, 1);
      Check(clFinish(other));
    }).join();
  }

  // Prints the time that the driver gives the program itself.
  void OwnTime() const {
    cl_event event = nullptr;
    Check(clEnqueueTask(NewQueue(CL_QUEUE_PROFILING_ENABLE), spin, 0, nullptr, &event));
    Check(clWaitForEvents(1, &event));
    std::array<cl_long, 2> stamps{};
    Check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, 8, &stamps[0], nullptr));
    Check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &stamps[1], nullptr));
    Say("ns", stamps[1] - stamps[0]);
  }

  void Properties() const {
    using List = std::vector<cl_queue_properties>;
    for (const List& list : {List{}, List{0}, List{CL_QUEUE_PROPERTIES, kOutOfOrder, 0},
                             List{CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0}}) {
      Describe(
          clCreateCommandQueueWithProperties(context, devices[0], list.data(), Checked().out()));
    }
    Describe(queue);
  }

  void Describe(cl_command_queue made) const {
    cl_long bits = 0;
    Check(clGetCommandQueueInfo(made, CL_QUEUE_PROPERTIES, sizeof bits, &bits, nullptr));
    Say("properties", bits);
    std::array<cl_long, 8> list{};
    size_t size = 0;
    Check(clGetCommandQueueInfo(made, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, &list, &size));
    for (const cl_long word : std::span(list).first(size / sizeof bits)) Say("listed", word);
    cl_event event = nullptr;
    Step(made, data, 1, {}, &event);
    Check(clFinish(made));
    Say("profiling", clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &bits, nullptr));
  }

  // Three kernels wait for the program, and a fourth overtakes them.
  void BehindUserEvent(bool set) const {
    cl_command_queue loose = NewQueue(kOutOfOrder);
    cl_event key = NewUserEvent();
    for (cl_uint k = 0; k < 3; ++k) Step(loose, NewBuffer(), k, {&key, 1});
    cl_event free = nullptr;
    Mix(loose, data, NewBuffer(), {}, &free);
    Check(clWaitForEvents(1, &free));
    if (!set) return;
    Pause(std::to_string(getpid()));
    Check(clSetUserEventStatus(key, CL_COMPLETE));
    Check(clFinish(loose));
  }

  void Replays() const {
    cl_command_buffer_khr buffer =
        WEIR_EXTENSION(*this, clCreateCommandBufferKHR)(1, &queue, nullptr, Checked().out());
    const size_t one = 1;
    Check(WEIR_EXTENSION(*this, clCommandNDRangeKernelKHR)(
        buffer, nullptr, nullptr, spin, 1, nullptr, &one, &one, 0, nullptr, nullptr, nullptr));
    Check(WEIR_EXTENSION(*this, clFinalizeCommandBufferKHR)(buffer));
    for (int i = 0; i < 2; ++i) {
      Check(WEIR_EXTENSION(*this, clEnqueueCommandBufferKHR)(0, nullptr, buffer, 0, nullptr,
                                                             nullptr));
      Check(clFinish(queue));
      // PoCL marks the buffer as idle a little after the queue.
      usleep(50'000);
    }
    Say("digest", Read(queue, data));
  }

  void NoWait() const {
    for (int i = 0; i < 3; ++i) Check(clEnqueueTask(queue, spin, 0, nullptr, nullptr));
    Check(clFlush(queue));
  }

  cl_command_queue queue = NewQueue();
  cl_mem data = NewBuffer();
  cl_kernel tile = nullptr;
  cl_kernel spin = nullptr;
};

}  // namespace
}  // namespace weir::test

int main(int argc, char** argv) {
  const weir::test::Scenes all;
  const std::map<std::string, std::function<void()>> scenes = {
      {"sizes", [&] { all.Sizes(); }},
      {"other", [&] { all.OtherThreadAndDevice(); }},
      {"own-time", [&] { all.OwnTime(); }},
      {"properties", [&] { all.Properties(); }},
      {"user-event", [&] { all.BehindUserEvent(true); }},
      {"stuck", [&] { all.BehindUserEvent(false); }},
      {"replays", [&] { all.Replays(); }},
      {"no-wait", [&] { all.NoWait(); }},
      {"bad-name", [&] { clCreateKernel(all.program, "=no\x1b[2J\"such\n", nullptr); }},
      {"_exit", [] { _exit(0); }},
  };
  for (const char* name : std::span(argv + 1, argc - 1)) scenes.at(name)();
}
