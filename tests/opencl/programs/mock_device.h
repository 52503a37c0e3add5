// The mock driver's objects. Its commands compute nothing. They complete in order, once flushed and
// once their events have, on whichever thread brought that about.

#ifndef WEIR_TESTS_OPENCL_PROGRAMS_MOCK_DEVICE_H_
#define WEIR_TESTS_OPENCL_PROGRAMS_MOCK_DEVICE_H_

#include <array>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "tests/opencl/programs/mock_icd.h"

namespace weir::test {

inline cl_icd_dispatch table;

// One type serves for every kind of object.
struct Object {
  const cl_icd_dispatch* dispatch = &table;
  cl_uint references = 1;
  // A context's or a queue's device; a queue's context; an event's queue; a kernel's buffer.
  Object* device = nullptr;
  Object* owner = nullptr;
  bool is_buffer = false;
  size_t bytes = 0;
  std::function<void()> on_free{};

  cl_int status = CL_QUEUED;
  bool is_user = false;
  bool awaited = false;
  std::vector<Object*> waits{};
  Object* uses = nullptr;

  std::deque<Object*>* commands = nullptr;
  size_t flushed = 0;
};

struct State {
  std::mutex mutex;
  std::condition_variable changed;
  Object platform;
  std::array<Object, 2> devices;
  std::set<Object*> busy_queues;
  std::map<Count, int64_t> counts;
};
inline State& state = *new State;

inline Object* Of(const void* handle) { return static_cast<Object*>(const_cast<void*>(handle)); }

template <class Handle>
Handle Made(Object object, cl_int* error) {
  if (error != nullptr) *error = CL_SUCCESS;
  return reinterpret_cast<Handle>(new Object(std::move(object)));
}

// These take the lock.
cl_int Enqueue(cl_command_queue handle, cl_uint count, const cl_event* list, cl_event* event,
               Object* uses = nullptr);
cl_int Flush(cl_command_queue queue);
cl_int WaitForEvents(cl_uint count, const cl_event* events);
cl_int Finish(cl_command_queue queue);
cl_int SetUserEventStatus(cl_event event, cl_int status);
cl_int Retain(void* object);
cl_int Release(void* handle);

}  // namespace weir::test

#endif  // WEIR_TESTS_OPENCL_PROGRAMS_MOCK_DEVICE_H_
