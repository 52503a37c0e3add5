#include "interposer/opencl/event.h"

#include <unordered_map>

#include "base/mutex.h"
#include "interposer/hook/guest.h"
#include "interposer/opencl/driver.h"

namespace weir::opencl {
namespace {

struct BorrowedCounts {
  Mutex mutex;
  std::unordered_map<const void*, int> counts ABSL_GUARDED_BY(mutex);
};

class HeldEvent : public Event {
 public:
  HeldEvent(cl_event event, bool borrowed) : Event{.handle = event}, borrowed_(borrowed) {}
  HeldEvent(const HeldEvent&) = delete;
  HeldEvent& operator=(const HeldEvent&) = delete;

  ~HeldEvent() {
    if (Inert()) return;
    if (borrowed_) CountBorrowed(handle, -1);
    Driver().clReleaseEvent(handle);
  }

 private:
  const bool borrowed_;
};

}  // namespace

EventRef Adopt(cl_event event) { return std::make_shared<HeldEvent>(event, false); }

EventRef Borrow(cl_event event) {
  Driver().clRetainEvent(event);
  CountBorrowed(event, 1);
  return std::make_shared<HeldEvent>(event, true);
}

bool HasEnded(cl_event event) {
  return Query<cl_int>(Driver().clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS)
             .value_or(CL_COMPLETE) <= CL_COMPLETE;
}

void CountBorrowed(const void* object, int change) {
  auto& borrowed = PerProcess<BorrowedCounts>();
  const MutexLock lock(borrowed.mutex);
  const int count = borrowed.counts[object] += change;
  if (count == 0) borrowed.counts.erase(object);
}

cl_uint Borrowed(const void* object) {
  auto& borrowed = PerProcess<BorrowedCounts>();
  const MutexLock lock(borrowed.mutex);
  const auto found = borrowed.counts.find(object);
  return found != borrowed.counts.end() ? found->second : 0;
}

}  // namespace weir::opencl
