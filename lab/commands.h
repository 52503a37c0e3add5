// The commands for studying policies: recording a node, simulating one, and measuring a real GPU.
// Each runs on the main thread of a process of its own.

#ifndef WEIR_LAB_COMMANDS_H_
#define WEIR_LAB_COMMANDS_H_

#include "base/command_line.h"

namespace weir::lab {

Command RecordCommand();
Command SimCommand();
Command BenchCommand();

}  // namespace weir::lab

#endif  // WEIR_LAB_COMMANDS_H_
