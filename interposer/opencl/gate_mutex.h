#ifndef WEIR_INTERPOSER_OPENCL_GATE_MUTEX_H_
#define WEIR_INTERPOSER_OPENCL_GATE_MUTEX_H_

#include "base/mutex.h"

namespace weir::opencl {

// The one lock over all shadow queues, on every device. No driver is ever called under it: grants
// take it, and so do the program's callbacks, which a driver may run while it holds its own locks.
inline constinit Mutex gate_mutex;

}  // namespace weir::opencl

#endif  // WEIR_INTERPOSER_OPENCL_GATE_MUTEX_H_
