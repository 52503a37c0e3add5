// What `weir status` and `weir top` say, apart from how it gets onto the screen.

#ifndef WEIR_CLI_TOP_VIEW_H_
#define WEIR_CLI_TOP_VIEW_H_

#include <vector>

#include "cli/top/status.h"
#include "cli/top/table.h"

namespace weir::cli {

// The tables fit `width`, if that is possible. A long heading or remark may not.
std::vector<Line> Render(const NodeSnapshot& snapshot, int width);

}  // namespace weir::cli

#endif  // WEIR_CLI_TOP_VIEW_H_
