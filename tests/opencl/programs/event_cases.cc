// Cases about order, events and callbacks.

#include <array>
#include <chrono>
#include <semaphore>
#include <thread>
#include <utility>

#include "tests/opencl/programs/cases.h"

namespace weir::test {
namespace {

template <class T, class Getter, class Object>
T Info(Getter getter, Object object, cl_uint name) {
  T value{};
  Check(getter(object, name, sizeof value, &value, nullptr));
  return value;
}

// Whether the command ends, with no call that could prod weir. A driver that does not reorder gets
// to say so.
bool Ends(cl_event event, std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (StatusOf(event) > CL_COMPLETE && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return StatusOf(event) == CL_COMPLETE;
}

std::chrono::seconds Patience(const Case& c) {
  return std::chrono::seconds(c.RunsOnHost() ? 40 : 2);
}

void EmptyWaitLists(Case& c) {
  cl_command_queue queue = c.NewQueue(kOutOfOrder);
  cl_mem data = c.NewBuffer();
  c.Begin();
  for (cl_uint k = 0; k < 100; ++k) {
    c.Step(queue, data, k, {}, c.Watch());
    Check(k % 2 == 0 ? clEnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr)
                     : clEnqueueBarrier(queue));
  }
  c.Backlog(queue, data);
  cl_event last = c.last();
  Check(clEnqueueMarkerWithWaitList(queue, 0, nullptr, c.Watch()));
  cl_event marker = c.last();
  c.Submitted({queue});
  Check(clWaitForEvents(1, &marker));
  Say("before the marker", StatusOf(last));
  Say("data", c.Read(queue, data));
}

// The barrier's own wait is over, so only weir's gate keeps what follows it from running.
void BarrierThatIsOver(Case& c) {
  cl_command_queue queue = c.NewQueue(kOutOfOrder);
  cl_event user = c.NewUserEvent();
  Check(clSetUserEventStatus(user, CL_COMPLETE));
  cl_mem data = c.NewBuffer();
  c.Begin();
  c.Step(queue, c.NewBuffer(), 1, {}, c.Watch());
  Check(clEnqueueBarrierWithWaitList(queue, 1, &user, nullptr));
  c.Step(queue, data, 2, {}, c.Watch());
  c.Submitted({queue});
  Check(clFinish(queue));
  Say("data", c.Read(queue, data));
}

// weir's gates open, and the program's barrier in front of them still holds.
void BarrierThatWaits(Case& c) {
  cl_command_queue queue = c.NewQueue(kOutOfOrder);
  cl_event user = c.NewUserEvent();
  std::vector<cl_event> behind;
  c.Begin();
  Check(clEnqueueBarrierWithWaitList(queue, 1, &user, nullptr));
  for (cl_uint k = 0; k < 300; ++k) {
    c.Step(queue, c.NewBuffer(), k, {}, c.Watch());
    behind.push_back(c.last());
  }
  c.Submitted({queue});
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  Say("past the barrier", Started(behind));
  Check(clSetUserEventStatus(user, CL_COMPLETE));
  Check(clFinish(queue));
}

void BehindAUserEvent(Case& c) {
  cl_command_queue queue = c.NewQueue();
  cl_command_queue other = c.NewQueue();
  cl_mem data = c.NewBuffer();
  cl_mem free = c.NewBuffer();
  cl_event user = c.NewUserEvent();
  c.Begin();
  c.Step(queue, data, 1, {}, c.Watch());
  cl_event in_front = c.last();
  Check(clFlush(queue));
  c.Step(queue, data, 2, {&user, 1}, c.Watch());
  c.Backlog(queue, data, 20);
  cl_event behind = c.last();
  c.Backlog(other, free);
  c.Submitted({queue, other});
  Say("in front ends", Ends(in_front, Patience(c)));
  Say("free", c.Read(other, free));
  Say("behind started", Started({&behind, 1}));
  Check(clSetUserEventStatus(user, CL_COMPLETE));
  Say("behind ends", Ends(behind, Patience(c)));
  Say("data", c.Read(queue, data));
}

void IndependentWork(Case& c) {
  cl_command_queue queue = c.NewQueue(kOutOfOrder);
  cl_mem data = c.NewBuffer();
  cl_mem free = c.NewBuffer();
  cl_event user = c.NewUserEvent();
  c.Begin();
  cl_event before = user;
  for (cl_uint k = 0; k < Case::kBacklog; ++k) {
    c.Step(queue, data, k, {&before, 1}, c.Watch());
    before = c.last();
  }
  c.Backlog(queue, free);
  cl_event independent = c.last();
  c.Submitted({queue});
  Say("independent work ends", Ends(independent, Patience(c)));
  Check(clSetUserEventStatus(user, CL_COMPLETE));
  Check(clFinish(queue));
  Say("data", c.Read(queue, data));
  Say("free", c.Read(queue, free));
}

void Properties(Case& c) {
  cl_command_queue plain = c.NewQueue();
  const std::array<cl_queue_properties, 3> asked = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE};
  cl_command_queue timed =
      clCreateCommandQueueWithProperties(c.context, c.devices[0], asked.data(), Checked().out());
  c.Begin();
  c.Backlog(plain, c.NewBuffer(), 1);
  cl_event untimed = c.last();
  c.Backlog(timed, c.NewBuffer());
  cl_event event = c.last();
  c.Submitted({plain, timed});
  for (cl_command_queue queue : {plain, timed}) {
    Check(clFinish(queue));
    Say("properties", Info<int64_t>(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES));
  }
  Say("type", Info<cl_command_type>(clGetEventInfo, event, CL_EVENT_COMMAND_TYPE));
  Say("queue", Info<cl_command_queue>(clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE) == timed);
  Say("status", StatusOf(event));
  cl_ulong before = 0;
  Say("untimed", clGetEventProfilingInfo(untimed, CL_PROFILING_COMMAND_END, 8, &before, nullptr));
  for (const cl_uint point : {CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_SUBMIT,
                              CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END}) {
    const auto time = Info<cl_ulong>(clGetEventProfilingInfo, event, point);
    Say("in order", time >= std::exchange(before, time));
  }
}

void ReferenceCounts(Case& c) {
  cl_command_queue queue = c.NewQueue();
  cl_mem spare = c.NewBuffer();
  cl_event user = c.NewUserEvent();
  c.Begin();
  // Behind a user event the driver's own references stay put.
  Check(clEnqueueMarkerWithWaitList(queue, 1, &user, c.Watch()));
  cl_event marker = c.last();
  Check(clRetainMemObject(spare));
  Check(clReleaseMemObject(spare));
  Say("buffer", Info<cl_uint>(clGetMemObjectInfo, spare, CL_MEM_REFERENCE_COUNT));
  if (c.RunsOnHost()) Say("user", Info<cl_uint>(clGetEventInfo, user, CL_EVENT_REFERENCE_COUNT));
  c.Submitted({queue});
  Check(clSetUserEventStatus(user, CL_COMPLETE));
  Check(clFinish(queue));
  // The driver drops its own a moment after the command ends.
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  Say("marker", Info<cl_uint>(clGetEventInfo, marker, CL_EVENT_REFERENCE_COUNT));
  Check(clReleaseEvent(marker));
  Say("queue", Info<cl_uint>(clGetCommandQueueInfo, queue, CL_QUEUE_REFERENCE_COUNT));
}

void CallbacksEnqueue(Case& c) {
  struct Chain {
    cl_command_queue queue;
    cl_kernel kernel;
    cl_mem data;
    cl_uint left;
    std::atomic<cl_event> first = nullptr;
    std::binary_semaphore done{0};

    static void Link(cl_event, cl_int status, void* self) {
      Check(status);
      auto& chain = *static_cast<Chain*>(self);
      if (chain.left == 0) return chain.done.release();
      cl_event event = nullptr;
      Session::StepWith(chain.kernel, chain.queue, chain.data, chain.left--, {}, &event);
      if (chain.first == nullptr) chain.first = event;
      Check(clFlush(chain.queue));
      Check(clSetEventCallback(event, CL_COMPLETE, Link, self));
    }
  };
  // The callback may still be inside `done` when the case ends.
  static Chain chain{c.NewQueue(), c.NewKernel("advance"), c.NewBuffer(), 20};
  cl_event user = c.NewUserEvent();
  Check(clSetEventCallback(user, CL_COMPLETE, Chain::Link, &chain));
  const int64_t before = launches;
  c.Begin();
  // PoCL runs the first callback inside this call.
  Check(clSetUserEventStatus(user, CL_COMPLETE));
  while (launches < before + 1 || chain.first == nullptr) {
    std::this_thread::yield();
  }
  *c.Watch() = chain.first;
  c.Submitted({});
  chain.done.acquire();
  Say("data", c.Read(chain.queue, chain.data));
}

void FailedUserEvent(Case& c) {
  cl_command_queue queue = c.NewQueue();
  cl_mem data = c.NewBuffer();
  cl_event user = c.NewUserEvent();
  c.Begin();
  c.Step(queue, data, 1, {&user, 1}, c.Watch());
  cl_event doomed = c.last();
  c.Submitted({queue});
  Check(clSetUserEventStatus(user, -1));
  Say("wait", clWaitForEvents(1, &doomed));
  Say("failed", StatusOf(doomed) < 0);
  Check(clFinish(queue));
  c.Backlog(queue, data);
  Say("data", c.Read(queue, data));
}

}  // namespace

Cases EventCases() {
  return {{"empty_wait_lists", EmptyWaitLists},     {"barrier_that_is_over", BarrierThatIsOver},
          {"barrier_that_waits", BarrierThatWaits}, {"behind_a_user_event", BehindAUserEvent},
          {"independent_work", IndependentWork},    {"properties", Properties},
          {"reference_counts", ReferenceCounts},    {"callbacks_enqueue", CallbacksEnqueue},
          {"failed_user_event", FailedUserEvent}};
}

}  // namespace weir::test
