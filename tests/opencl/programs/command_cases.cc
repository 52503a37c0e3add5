// Cases about commands and the objects that they use.

#include <array>
#include <atomic>
#include <cstring>
#include <semaphore>
#include <thread>

#include "tests/opencl/programs/cases.h"

namespace weir::test {
namespace {

using Words = std::array<cl_uint, kWords>;
using Triple = std::array<size_t, 3>;

void Errors(Case& c) {
  cl_command_queue queue = c.NewQueue();
  cl_mem data = c.NewBuffer();
  c.Begin();
  c.Backlog(queue, data, 3);
  cl_event event = nullptr;
  const size_t too_large = size_t{1} << 20;
  Say("group",
      clEnqueueNDRangeKernel(queue, c.step, 1, nullptr, &kWords, &too_large, 0, nullptr, &event));
  const auto mark = [&](cl_command_queue on, cl_uint count, const cl_event* list) {
    Say("list", clEnqueueMarkerWithWaitList(on, count, list, &event));
  };
  cl_event good = c.last();
  mark(queue, 1, nullptr);
  mark(queue, 0, &good);
  mark(queue, 1, &event);
  mark(nullptr, 0, nullptr);
  Say("no event", event == nullptr);
  cl_int error = 0;
  clEnqueueMapBuffer(queue, data, CL_FALSE, CL_MAP_READ, 0, 2 * kBytes, 0, nullptr, nullptr,
                     &error);
  Say("map", error);
  Say("read", clEnqueueReadBuffer(queue, data, CL_TRUE, 0, kBytes, nullptr, 0, nullptr, nullptr));
  Say("marker", clEnqueueMarker(queue, nullptr));
  Say("release", clReleaseMemObject(nullptr));
  c.Backlog(queue, data, 3);
  c.Submitted({queue});
  Say("data", c.Read(queue, data));
}

void OneKernelOnTwoQueues(Case& c) {
  const std::vector queues = {c.NewQueue(), c.NewQueue()};
  const std::array data = {c.NewBuffer(), c.NewBuffer()};
  c.Begin();
  for (cl_uint k = 0; k < Case::kBacklog; ++k) c.Step(queues[k % 2], data[k % 2], k, {}, c.Watch());
  c.Submitted(queues);
  for (const int i : {0, 1}) Say("data", c.Read(queues[i], data[i]));
}

void EarlyReleases(Case& c) {
  static std::counting_semaphore<> destroyed(0);
  cl_command_queue queue = c.NewQueue();
  cl_command_queue reader = c.NewQueue();
  cl_mem data = c.NewBuffer();
  c.Begin();
  for (cl_uint k = 0; k < 100; ++k) {
    cl_mem scratch = c.NewBuffer();
    Check(clSetMemObjectDestructorCallback(
        scratch, [](cl_mem, void*) { destroyed.release(); }, nullptr));
    cl_kernel kernel = c.NewKernel("advance");
    cl_event event = nullptr;
    c.StepWith(kernel, queue, scratch, k, {}, &event);
    c.Mix(queue, data, scratch, {&event, 1}, c.Watch());
    Check(clReleaseEvent(event));
    Check(clReleaseKernel(kernel));
    Check(clReleaseMemObject(scratch));
  }
  cl_event last = c.last();
  Check(clReleaseCommandQueue(queue));
  c.Submitted({});
  Check(clWaitForEvents(1, &last));
  Say("data", c.Read(reader, data));
  for (int k = 0; k < 100; ++k) destroyed.acquire();
}

// The program waits to get its memory back, and the queue cannot move until it has.
void ReleaseOfHostMemory(Case& c) {
  if (c.Lacks(c.RunsOnHost())) return;
  static std::binary_semaphore released(0);
  static std::binary_semaphore destroyed(0);
  static Words memory;
  cl_mem wrapper =
      clCreateBuffer(c.context, CL_MEM_USE_HOST_PTR, kBytes, memory.data(), Checked().out());
  Check(clSetMemObjectDestructorCallback(
      wrapper, [](cl_mem, void*) { destroyed.release(); }, nullptr));
  cl_command_queue queue = c.NewQueue();
  cl_mem data = c.NewBuffer();
  c.Begin();
  c.RunOnHost(queue, [](void*) { released.acquire(); }, c.Watch());
  c.Backlog(queue, data);
  c.Submitted({queue});
  Check(clReleaseMemObject(wrapper));
  Say("destroyed", destroyed.try_acquire_for(std::chrono::seconds(5)));
  released.release();
  Say("data", c.Read(queue, data));
}

void Rebuild(Case& c) {
  cl_command_queue queue = c.NewQueue();
  cl_mem data = c.NewBuffer();
  const char* source = "kernel void unused() {}";
  cl_program program = clCreateProgramWithSource(c.context, 1, &source, nullptr, Checked().out());
  Check(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
  cl_kernel kernel = clCreateKernel(program, "unused", Checked().out());
  cl_event user = c.NewUserEvent();
  c.Begin();
  c.Step(queue, data, 1, {&user, 1}, c.Watch());
  c.Backlog(queue, data);
  Check(clReleaseKernel(kernel));
  c.Submitted({queue});
  Say("build", clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
  Check(clSetUserEventStatus(user, CL_COMPLETE));
  Say("data", c.Read(queue, data));
}

void Buffers(Case& c) {
  cl_command_queue queue = c.NewQueue();
  cl_mem data = c.NewBuffer();
  cl_mem other = c.NewBuffer();
  const Triple origin = {0, 0, 0};
  const Triple region = {16, 4, 1};
  const Words ones = {1, 1, 1, 1, 1, 1, 1, 1};
  Words rectangle{};
  c.Begin();
  c.Backlog(queue, data);
  cl_uint pattern = 0xabcd;
  Check(clEnqueueFillBuffer(queue, other, &pattern, 4, 64, 32, 0, nullptr, c.Watch()));
  *static_cast<volatile cl_uint*>(&pattern) = 0;
  Check(clEnqueueWriteBuffer(queue, other, CL_FALSE, 128, 16, ones.data(), 0, nullptr, c.Watch()));
  Check(clEnqueueWriteBufferRect(queue, other, CL_FALSE, origin.data(), origin.data(),
                                 region.data(), 48, 0, 16, 0, ones.data(), 0, nullptr, c.Watch()));
  Check(clEnqueueCopyBuffer(queue, data, other, 0, 200, 40, 0, nullptr, c.Watch()));
  Check(clEnqueueCopyBufferRect(queue, other, data, origin.data(), origin.data(), region.data(), 64,
                                0, 32, 0, 0, nullptr, c.Watch()));
  Check(clEnqueueMigrateMemObjects(queue, 1, &data, 0, 0, nullptr, c.Watch()));
  c.Mix(queue, data, other);
  Check(clEnqueueReadBufferRect(queue, data, CL_FALSE, origin.data(), origin.data(), region.data(),
                                64, 0, 16, 0, rectangle.data(), 0, nullptr, c.Watch()));
  void* mapped = clEnqueueMapBuffer(queue, data, CL_FALSE, CL_MAP_READ, 0, kBytes, 0, nullptr,
                                    c.Watch(), nullptr);
  Check(clEnqueueMarker(queue, c.Watch()));
  cl_event marker = c.last();
  c.Submitted({queue});
  Check(clWaitForEvents(1, &marker));
  Say("rectangle", Digest(rectangle));
  Say("mapped", Digest({static_cast<cl_uint*>(mapped), kWords}));
  Check(clEnqueueUnmapMemObject(queue, data, mapped, 0, nullptr, nullptr));
  Say("data", c.Read(queue, data));
}

void Images(Case& c) {
  if (c.Lacks(c.DeviceInfo<cl_bool>(CL_DEVICE_IMAGE_SUPPORT))) return;
  cl_command_queue queue = c.NewQueue();
  cl_mem data = c.NewBuffer();
  const cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT32};
  const auto make = [&] {
    return clCreateImage2D(c.context, 0, &format, 4, 4, 0, nullptr, Checked().out());
  };
  cl_mem first = make();
  cl_mem second = make();
  const Triple zero = {0, 0, 0};
  const Triple whole = {4, 4, 1};
  const Triple corner = {2, 2, 1};
  const Triple pixel = {1, 1, 1};
  const Words color = {5, 6, 7, 8};
  const Words dot = {9, 9, 9, 9};
  Words read{};
  c.Begin();
  c.Backlog(queue, data);
  Check(clEnqueueCopyBufferToImage(queue, data, first, 0, zero.data(), whole.data(), 0, nullptr,
                                   c.Watch()));
  Check(clEnqueueFillImage(queue, first, color.data(), zero.data(), corner.data(), 0, nullptr,
                           c.Watch()));
  Check(clEnqueueWriteImage(queue, first, CL_FALSE, zero.data(), pixel.data(), 0, 0, dot.data(), 0,
                            nullptr, c.Watch()));
  Check(clEnqueueCopyImage(queue, first, second, zero.data(), zero.data(), whole.data(), 0, nullptr,
                           c.Watch()));
  Check(clEnqueueCopyImageToBuffer(queue, second, data, zero.data(), whole.data(), 0, 0, nullptr,
                                   c.Watch()));
  Check(clEnqueueReadImage(queue, second, CL_FALSE, zero.data(), whole.data(), 0, 0, read.data(), 0,
                           nullptr, c.Watch()));
  size_t pitch = 0;
  void* mapped = clEnqueueMapImage(queue, second, CL_FALSE, CL_MAP_READ, zero.data(), whole.data(),
                                   &pitch, nullptr, 0, nullptr, c.Watch(), Checked().out());
  c.Submitted({queue});
  Say("data", c.Read(queue, data));
  Say("read", Digest(read));
  Say("mapped", Digest({static_cast<cl_uint*>(mapped), 16}));
}

void SharedMemory(Case& c) {
  if (c.Lacks(c.DeviceInfo<cl_bitfield>(CL_DEVICE_SVM_CAPABILITIES) != 0)) return;
  cl_command_queue queue = c.NewQueue();
  void* memory = clSVMAlloc(c.context, CL_MEM_READ_WRITE, kBytes, 0);
  const cl_uint pattern = 3;
  const cl_uint k = 2;
  Words copy{};
  // Once the memory is freed, NVIDIA's driver can refuse this kernel whatever its arguments are.
  cl_kernel kernel = c.NewKernel("advance");
  Check(clSetKernelArgSVMPointer(kernel, 0, memory));
  Check(clSetKernelArg(kernel, 1, sizeof k, &k));
  c.Begin();
  Check(clEnqueueSVMMemFill(queue, memory, &pattern, 4, kBytes, 0, nullptr, c.Watch()));
  Check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &kWords, &kWords, 0, nullptr, c.Watch()));
  ++launches;
  Check(clEnqueueSVMMap(queue, CL_FALSE, CL_MAP_READ, memory, kBytes, 0, nullptr, c.Watch()));
  Check(clEnqueueSVMUnmap(queue, memory, 0, nullptr, c.Watch()));
  Check(clEnqueueSVMMemcpy(queue, CL_FALSE, copy.data(), memory, kBytes, 0, nullptr, c.Watch()));
  Check(clEnqueueSVMFree(queue, 1, &memory, nullptr, nullptr, 0, nullptr, c.Watch()));
  c.Submitted({queue});
  Check(clFinish(queue));
  Say("copy", Digest(copy));
}

// weir cannot see that the first command waits for the last.
void HiddenDependency(Case& c) {
  if (c.Lacks(c.RunsOnHost())) return;
  static std::binary_semaphore signal(0);
  cl_command_queue queue = c.NewQueue(kOutOfOrder);
  cl_event user = c.NewUserEvent();
  cl_mem data = c.NewBuffer();
  c.Begin();
  c.RunOnHost(queue, [](void*) { signal.acquire(); }, c.Watch());
  for (int i = 0; i < 40; ++i) c.RunOnHost(queue, [](void*) {}, c.Watch());
  c.Step(queue, data, 1, {&user, 1}, c.Watch());
  c.RunOnHost(queue, [](void*) { signal.release(); }, c.Watch());
  c.Submitted({queue});
  Check(clSetUserEventStatus(user, CL_COMPLETE));
  Check(clFinish(queue));
  Say("data", c.Read(queue, data));
}

void ThreadsShareAQueue(Case& c) {
  cl_command_queue queue = c.NewQueue();
  std::array<int64_t, 4> sums{};
  c.Begin();
  c.Backlog(queue, c.NewBuffer(), 3);
  std::vector<std::jthread> threads;
  threads.reserve(sums.size());
  for (int64_t& sum : sums) {
    threads.emplace_back([&sum, queue, data = c.NewBuffer(), kernel = c.NewKernel("advance")] {
      for (cl_uint k = 1; k <= 300; ++k) {
        Session::StepWith(kernel, queue, data, k);
        if (k % 60 == 0) sum += Session::Read(queue, data);
      }
    });
  }
  c.Submitted({});
  threads.clear();
  for (const int64_t sum : sums) Say("sum", sum);
}

void TwoDevices(Case& c) {
  if (c.Lacks(c.devices.size() > 1)) return;
  const std::vector queues = {c.NewQueue(0, 0), c.NewQueue(0, 1)};
  cl_mem data = c.NewBuffer();
  c.Begin();
  c.Step(queues[1], data, 0, {}, c.Watch());
  for (cl_uint k = 0; k < Case::kBacklog; ++k) {
    cl_event before = c.last();
    c.Step(queues[k % 2], data, k, {&before, 1}, c.Watch());
  }
  c.Submitted(queues);
  Say("data", c.Read(queues[1], data));
}

}  // namespace

Cases CommandCases() {
  return {{"errors", Errors},
          {"one_kernel_on_two_queues", OneKernelOnTwoQueues},
          {"early_releases", EarlyReleases},
          {"release_of_host_memory", ReleaseOfHostMemory},
          {"rebuild", Rebuild},
          {"buffers", Buffers},
          {"images", Images},
          {"shared_memory", SharedMemory},
          {"hidden_dependency", HiddenDependency},
          {"threads_share_a_queue", ThreadsShareAQueue},
          {"two_devices", TwoDevices}};
}

}  // namespace weir::test
