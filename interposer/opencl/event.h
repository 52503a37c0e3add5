#ifndef WEIR_INTERPOSER_OPENCL_EVENT_H_
#define WEIR_INTERPOSER_OPENCL_EVENT_H_

#include <memory>

#include "interposer/opencl/api.h"

namespace weir::opencl {

struct Event {
  cl_event handle = nullptr;
  // Seen to be complete or to have failed. Used only under gate_mutex.
  bool done = false;
};

// Dropping the last one calls the driver, so never do it under a lock.
using EventRef = std::shared_ptr<Event>;

// Takes over the reference to an event that the program never sees.
EventRef Adopt(cl_event event);

// Takes a reference of weir's own to one of the program's events.
EventRef Borrow(cl_event event);

// Asks the driver. An event that it cannot answer for will never run.
bool HasEnded(cl_event event);

// The references that weir holds to the program's objects, so that clGet*Info can leave them out.
void CountBorrowed(const void* object, int change);
cl_uint Borrowed(const void* object);

}  // namespace weir::opencl

#endif  // WEIR_INTERPOSER_OPENCL_EVENT_H_
