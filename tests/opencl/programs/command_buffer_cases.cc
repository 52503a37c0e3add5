// Cases about cl_khr_command_buffer and the extensions on top of it.

#include <array>

#include "tests/opencl/programs/cases.h"

namespace weir::test {
namespace {

void Replay(Case& c, cl_command_buffer_khr buffer, std::span<cl_command_queue> queues = {},
            int devices = 1) {
  Check(WEIR_EXTENSION(c, clEnqueueCommandBufferKHR)(queues.size(), queues.data(), buffer, 0,
                                                     nullptr, c.Watch()));
  launches += devices;
}

void SimultaneousUse(Case& c) {
  if (c.Lacks(c.Has("cl_khr_command_buffer"))) return;
  cl_command_queue queue = c.NewQueue();
  cl_mem data = c.NewBuffer();
  cl_command_buffer_khr buffer = c.Record({&queue, 1}, data, kSimultaneousUse);
  c.Begin();
  for (cl_uint k = 0; k < 200; ++k) {
    Replay(c, buffer);
    c.Step(queue, data, k);
  }
  Say("bad list",
      WEIR_EXTENSION(c, clEnqueueCommandBufferKHR)(1, nullptr, buffer, 0, nullptr, nullptr));
  Check(WEIR_EXTENSION(c, clRetainCommandBufferKHR)(buffer));
  Check(WEIR_EXTENSION(c, clReleaseCommandBufferKHR)(buffer));
  Replay(c, buffer);
  Check(WEIR_EXTENSION(c, clReleaseCommandBufferKHR)(buffer));
  c.Submitted({queue});
  Say("data", c.Read(queue, data));
}

void QueueSubstitution(Case& c) {
  if (c.Lacks(c.Has("cl_khr_command_buffer"))) return;
  cl_command_queue recorded = c.NewQueue();
  cl_command_queue used = c.NewQueue();
  cl_mem data = c.NewBuffer();
  cl_command_buffer_khr buffer = c.Record({&recorded, 1}, data, 0);
  c.Begin();
  Replay(c, buffer, {&used, 1});
  c.Step(used, data, 1);
  c.Submitted({used});
  Say("data", c.Read(used, data));
}

void MultiDevice(Case& c) {
  if (c.Lacks(c.Has("cl_khr_command_buffer_multi_device") && c.devices.size() > 1)) return;
  const std::vector queues = {c.NewQueue(0, 0), c.NewQueue(0, 1)};
  cl_mem data = c.NewBuffer();
  cl_command_buffer_khr buffer = c.Record(queues, data, kSimultaneousUse);
  c.Begin();
  for (int i = 0; i < 100; ++i) Replay(c, buffer, {}, 2);
  c.Submitted(queues);
  Say("data", c.Read(queues[0], data));
}

void Remapping(Case& c) {
  if (c.Lacks(c.Has("cl_khr_command_buffer_multi_device") && c.devices.size() > 1)) return;
  cl_command_queue recorded = c.NewQueue(0, 0);
  cl_command_queue target = c.NewQueue(0, 1);
  cl_mem data = c.NewBuffer();
  cl_command_buffer_khr remapped = WEIR_EXTENSION(c, clRemapCommandBufferKHR)(
      c.Record({&recorded, 1}, data, 0), CL_TRUE, 1, &target, 0, nullptr, nullptr, Checked().out());
  cl_uint state = 0;
  Check(WEIR_EXTENSION(c, clGetCommandBufferInfoKHR)(remapped, CL_COMMAND_BUFFER_STATE_KHR,
                                                     sizeof state, &state, nullptr));
  if (state == CL_COMMAND_BUFFER_STATE_RECORDING_KHR) {
    Check(WEIR_EXTENSION(c, clFinalizeCommandBufferKHR)(remapped));
  }
  c.Begin();
  Replay(c, remapped);
  c.Submitted({target});
  Say("data", c.Read(target, data));
}

void MutableDispatch(Case& c) {
  // Older headers have another form of the update call, which no driver at hand offers.
#ifdef CL_STRUCTURE_TYPE_MUTABLE_BASE_CONFIG_KHR
  c.Lacks(false);
#else
  if (c.Lacks(c.Has("cl_khr_command_buffer_mutable_dispatch"))) return;
  cl_command_queue queue = c.NewQueue();
  cl_mem data = c.NewBuffer();
  cl_mutable_dispatch_config_khr config{};
  cl_command_buffer_khr buffer =
      c.Record({&queue, 1}, data, CL_COMMAND_BUFFER_MUTABLE_KHR, &config.command);
  const size_t half = kWords / 2;
  config.global_work_size = config.local_work_size = &half;
  const cl_command_buffer_update_type_khr type = CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR;
  const void* update = &config;
  c.Begin();
  c.Backlog(queue, data);
  Check(WEIR_EXTENSION(c, clUpdateMutableCommandsKHR)(buffer, 1, &type, &update));
  Replay(c, buffer);
  c.Submitted({queue});
  Say("data", c.Read(queue, data));
#endif
}

}  // namespace

Cases CommandBufferCases() {
  return {{"simultaneous_use", SimultaneousUse},
          {"queue_substitution", QueueSubstitution},
          {"multi_device", MultiDevice},
          {"remapping", Remapping},
          {"mutable_dispatch", MutableDispatch}};
}

}  // namespace weir::test
