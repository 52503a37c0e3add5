// Small probes, chosen by the first argument. Those from `every` on need the mock driver.

#include <dlfcn.h>

#include <array>
#include <string>
#include <tuple>
#include <vector>

#include "interposer/opencl/calls.h"
#include "tests/opencl/programs/mock_icd.h"
#include "tests/opencl/programs/session.h"

namespace weir::test {
namespace {

// Counts each platform's devices, and makes a context on each so that it shows in the status.
void Devices() {
  std::array<cl_platform_id, 8> platforms{};
  cl_uint count = 0;
  const cl_int result = clGetPlatformIDs(platforms.size(), platforms.data(), &count);
  std::string counts = result == CL_SUCCESS ? "devices" : "error " + std::to_string(result);
  for (cl_platform_id platform : std::span(platforms).first(count)) {
    std::array<cl_device_id, 8> devices{};
    cl_uint found = 0;
    Check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, devices.size(), devices.data(), &found));
    counts += " " + std::to_string(found);
    for (cl_device_id device : std::span(devices).first(found)) {
      clCreateContext(nullptr, 1, &device, nullptr, nullptr, Checked().out());
    }
  }
  Pause(counts);
}

void ContextByType() {
  cl_int error = 0;
  clCreateContextFromType(nullptr, CL_DEVICE_TYPE_GPU, nullptr, nullptr, &error);
  Say("gpu", error);
  cl_context context =
      clCreateContextFromType(nullptr, CL_DEVICE_TYPE_CPU, nullptr, nullptr, Checked().out());
  cl_uint count = 0;
  Check(clGetContextInfo(context, CL_CONTEXT_NUM_DEVICES, sizeof count, &count, nullptr));
  Pause("devices " + std::to_string(count));
}

// Lets the test hold the program, submits, and says how many of the commands started.
template <class Submit>
void WhileHeld(const std::vector<cl_command_queue>& queues, Submit submit) {
  std::vector<cl_event> events;
  Pause("? hold");
  submit(events);
  for (cl_command_queue queue : queues) Check(clFlush(queue));
  Pause("? wait");
  Pause("? release " + std::to_string(Started(events)) + " " + std::to_string(events.size()));
  Check(clWaitForEvents(1, &events.back()));
  for (cl_command_queue queue : queues) Check(clFinish(queue));
  Say("started", Started(events));
}

void SubDevice() {
  const Session session;
  const std::array<cl_device_partition_property, 3> halves = {CL_DEVICE_PARTITION_EQUALLY, 1};
  std::array<cl_device_id, 2> parts{};
  Check(clCreateSubDevices(session.devices[0], halves.data(), parts.size(), parts.data(), nullptr));
  cl_context context = clCreateContext(nullptr, 1, &parts[1], nullptr, nullptr, Checked().out());
  cl_command_queue queue = clCreateCommandQueue(context, parts[1], 0, Checked().out());
  WhileHeld({queue}, [&](std::vector<cl_event>& events) {
    Session::RunOnHost(queue, [](void*) {}, &events.emplace_back());
  });
}

void TwoPlatforms() {
  const std::array sessions = {Session(0), Session(1)};
  std::vector<cl_command_queue> queues;
  std::vector<cl_mem> data;
  std::vector<cl_command_buffer_khr> recorded;
  std::vector<decltype(&clEnqueueCommandBufferKHR)> replay;
  for (const Session& session : sessions) {
    queues.push_back(session.NewQueue());
    data.push_back(session.NewBuffer());
    recorded.push_back(session.Record({&queues.back(), 1}, data.back(), 0));
    replay.push_back(WEIR_EXTENSION(session, clEnqueueCommandBufferKHR));
  }
  Say("same pointer", replay[0] == replay[1]);
  WhileHeld(queues, [&](std::vector<cl_event>& events) {
    for (const int i : {0, 1}) {
      Check(replay[i](0, nullptr, recorded[i], 0, nullptr, &events.emplace_back()));
    }
  });
  // The first platform is the mock, which computes nothing.
  Say("data", Session::Read(queues[1], data[1]));
}

template <class Function>
void CallMarked(const Session& session, const char* name, void* function,
                std::vector<cl_command_queue>& queues, std::vector<cl_event>& events) {
  using L = Layout<Function>;
  if constexpr (L::kRegular) {
    Say(name);
    typename L::Tuple args = L::Marked({});
    // On a queue of its own, so that no other call's gate is in front of it.
    std::get<0>(args) = queues.emplace_back(session.NewQueue());
    std::get<L::kEvent>(args) = &events.emplace_back();
    std::apply(reinterpret_cast<Function>(function), args);
    Check(clFlush(queues.back()));
  }
}

void EveryCall() {
  const Session session;
  std::vector<cl_command_queue> queues;
  WhileHeld({}, [&](std::vector<cl_event>& events) {
#define WEIR_CALL(name, function) \
  CallMarked<decltype(&::name)>(session, #name, function, queues, events);
#define WEIR_LINKED(name, ...) WEIR_CALL(name, reinterpret_cast<void*>(&::name))
#define WEIR_ASKED(name, ...) \
  WEIR_CALL(name, clGetExtensionFunctionAddressForPlatform(session.platform, #name))
    WEIR_OPENCL_CORE(WEIR_LINKED)
    WEIR_OPENCL_EXTENSIONS(WEIR_ASKED)
  });
  for (cl_command_queue queue : queues) Check(clFinish(queue));
  Say("marked", WEIR_EXTENSION(session, clMockCountWEIR)(Count::kMarkedCalls));
}

void UnknownCall() {
  const Session session;
  session.NewQueue();
  const auto find = [&](const char* name) {
    return clGetExtensionFunctionAddressForPlatform(session.platform, name);
  };
  Say("missing", find("clEnqueueMissingWEIR") == nullptr);
  Dl_info library{};
  dladdr(find("clEnqueueNoveltyWEIR"), &library);
  Pause(library.dli_fname);
}

void Backlog() {
  const Session session;
  cl_command_queue queue = session.NewQueue();
  cl_mem data = session.NewBuffer();
  WhileHeld({queue}, [&](std::vector<cl_event>& events) {
    for (cl_uint k = 0; k < 10000; ++k) session.Step(queue, data, k, {}, &events.emplace_back());
    Say("gates", WEIR_EXTENSION(session, clMockCountWEIR)(Count::kClosedGates));
  });
}

void Releases() {
  const Session session;
  auto* count = WEIR_EXTENSION(session, clMockCountWEIR);
  cl_command_queue queue = session.NewQueue();
  const auto use_and_release = [&](size_t bytes, cl_event* event) {
    cl_mem data = clCreateBuffer(session.context, 0, bytes, nullptr, Checked().out());
    session.Step(queue, data, 1, {}, event);
    Check(clReleaseMemObject(data));
  };
  WhileHeld({queue}, [&](std::vector<cl_event>& events) {
    for (int i = 0; i < 500; ++i) use_and_release(kBytes, &events.emplace_back());
  });
  Pause("? hold");
  Say("releasing gigabytes");
  for (int i = 0; i < 8; ++i) use_and_release(size_t{1} << 30, nullptr);
  Say("undefined", count(Count::kUndefinedReleases));
  Check(clFinish(queue));
  Pause("finished");
  Say("live", count(Count::kLiveBuffers));
}

void Unflushed() {
  const Session session;
  session.Step(session.NewQueue(), session.NewBuffer(), 1);
  Pause("submitted");
}

}  // namespace

int Main(const std::string& probe) {
  const std::pair<const char*, void (*)()> probes[] = {
      {"devices", Devices},        {"by_type", ContextByType}, {"sub_device", SubDevice},
      {"platforms", TwoPlatforms}, {"every", EveryCall},       {"unknown", UnknownCall},
      {"backlog", Backlog},        {"releases", Releases},     {"unflushed", Unflushed}};
  for (const auto& [name, run] : probes) {
    if (probe != name) continue;
    run();
    Pause("end");
    return 0;
  }
  return 2;
}

}  // namespace weir::test

int main(int argc, char** argv) { return argc == 2 ? weir::test::Main(argv[1]) : 2; }
