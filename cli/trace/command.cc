#include <memory>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/trace/timeline.h"

namespace weir::cli {

Command TraceCommand() {
  struct Options {
    std::string file;
    std::string seconds;
    bool exact = false;
  };
  const auto given = std::make_shared<Options>();
  return {
      .name = "trace",
      .help = "Record the node's timeline, for the Perfetto UI",
      .flags = {{"-o,--output", "FILE", "Where to write it, as JSON", &given->file,
                 Flag::kRequired},
                {"--seconds", "N", "How long to record; otherwise until Ctrl-C", &given->seconds},
                ExactFlag(given->exact)},
      .run = [given] { return Trace(given->file, given->seconds, given->exact); }};
}

}  // namespace weir::cli
