// What `weir status` and `weir top` say, apart from how it gets onto the screen.

#ifndef WEIR_SCHEDULER_OBSERVE_VIEW_H_
#define WEIR_SCHEDULER_OBSERVE_VIEW_H_

#include <vector>

#include "scheduler/observe/picture.h"
#include "scheduler/observe/table.h"

namespace weir::observe {

// The tables fit `width`, if that is possible. A long heading or remark may not.
std::vector<Line> Render(const Picture& picture, int width);

}  // namespace weir::observe

#endif  // WEIR_SCHEDULER_OBSERVE_VIEW_H_
