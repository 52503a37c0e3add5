#include "tests/opencl/programs/mock_device.h"

#include <algorithm>
#include <span>

namespace weir::test {
namespace {

// These need the lock.

void Unref(Object* object) {
  if (--object->references > 0) return;
  state.counts[Count::kLiveBuffers] -= object->is_buffer ? 1 : 0;
  if (object->on_free) object->on_free();
  delete object->commands;
  delete object;
}

bool Waits(const Object* command) {
  return std::ranges::any_of(command->waits, [](Object* event) { return event->status > 0; });
}

void Progress() {
  for (auto next = state.busy_queues.begin(); next != state.busy_queues.end();) {
    Object* queue = *next++;
    bool moved = false;
    for (; queue->flushed > 0 && !Waits(queue->commands->front()); moved = true) {
      Object* command = queue->commands->front();
      queue->commands->pop_front();
      --queue->flushed;
      command->status = CL_COMPLETE;
      for (Object* event : command->waits) Unref(event);
      Unref(command);
    }
    if (queue->commands->empty()) {
      state.busy_queues.erase(queue);
      Unref(queue);
    }
    if (moved) next = state.busy_queues.begin();
  }
  state.changed.notify_all();
}

void FlushLocked(Object* queue) {
  queue->flushed = queue->commands->size();
  Progress();
}

}  // namespace

cl_int Enqueue(cl_command_queue handle, cl_uint count, const cl_event* list, cl_event* event,
               Object* uses) {
  const std::lock_guard lock(state.mutex);
  Object* queue = Of(handle);
  auto* command =
      new Object{.references = event != nullptr ? 2U : 1U, .owner = queue, .uses = uses};
  for (cl_event awaited : std::span(list, count)) {
    Object* wait = command->waits.emplace_back(Of(awaited));
    ++wait->references;
    if (wait->is_user && wait->status > 0 && !std::exchange(wait->awaited, true)) {
      ++state.counts[Count::kClosedGates];
    }
  }
  queue->commands->push_back(command);
  if (state.busy_queues.insert(queue).second) ++queue->references;
  if (event != nullptr) *event = reinterpret_cast<cl_event>(command);
  return CL_SUCCESS;
}

cl_int Flush(cl_command_queue queue) {
  const std::lock_guard lock(state.mutex);
  FlushLocked(Of(queue));
  return CL_SUCCESS;
}

cl_int WaitForEvents(cl_uint count, const cl_event* events) {
  std::unique_lock lock(state.mutex);
  for (cl_event event : std::span(events, count)) {
    if (Of(event)->status > 0 && !Of(event)->is_user) FlushLocked(Of(event)->owner);
    state.changed.wait(lock, [&] { return Of(event)->status <= 0; });
  }
  return CL_SUCCESS;
}

cl_int Finish(cl_command_queue queue) {
  std::unique_lock lock(state.mutex);
  FlushLocked(Of(queue));
  state.changed.wait(lock, [&] { return Of(queue)->commands->empty(); });
  return CL_SUCCESS;
}

cl_int SetUserEventStatus(cl_event event, cl_int status) {
  const std::lock_guard lock(state.mutex);
  Of(event)->status = status;
  state.counts[Count::kClosedGates] -= Of(event)->awaited ? 1 : 0;
  Progress();
  return CL_SUCCESS;
}

cl_int Retain(void* object) {
  const std::lock_guard lock(state.mutex);
  ++Of(object)->references;
  return CL_SUCCESS;
}

cl_int Release(void* handle) {
  const std::lock_guard lock(state.mutex);
  Object* object = Of(handle);
  if (object->commands != nullptr) FlushLocked(object);
  for (Object* queue : object->is_buffer ? state.busy_queues : std::set<Object*>{}) {
    const auto gate = std::ranges::find_if(*queue->commands, Waits);
    if (std::any_of(gate, queue->commands->end(), [&](Object* c) { return c->uses == object; })) {
      ++state.counts[Count::kUndefinedReleases];
    }
  }
  Unref(object);
  return CL_SUCCESS;
}

}  // namespace weir::test
