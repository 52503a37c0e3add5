#include <memory>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/top/status.h"
#include "cli/top/top.h"

namespace weir::cli {

Command StatusCommand() {
  struct Options {
    bool json = false;
    bool exact = false;
  };
  const auto given = std::make_shared<Options>();
  return {.name = "status",
          .help = "Show who has each device, and why any tenant is held",
          .footer = "With --exact it measures for six seconds.",
          .flags = {JsonFlag(given->json), ExactFlag(given->exact)},
          .run = [given] { return ShowStatus(given->json, given->exact); }};
}

Command TopCommand() {
  const auto exact = std::make_shared<bool>();
  return {.name = "top",
          .help = "Show who has each device, live",
          .footer = "q quits, and the arrow keys scroll. Without a terminal it prints once.",
          .flags = {ExactFlag(*exact)},
          .run = [exact] { return Top(*exact); }};
}

}  // namespace weir::cli
