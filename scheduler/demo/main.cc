#include "scheduler/demo/experiment.h"

namespace weir::demo {
namespace {

constexpr Help kHelp = {
    .command = "weir demo",
    .summary = "Show what weir does, on this machine's device.",
    .api = "auto: CUDA where there is a GPU, otherwise OpenCL",
    .device = "Which of the API's devices, as weir doctor lists them",
    .seconds = "How long to measure, in all",
    .footer =
        "A foreground serves requests of ten 1 ms kernels, and a background keeps hundreds\n"
        "of them queued. They run alone, sharing the device, and sharing it under a private\n"
        "daemon, in interleaved rounds. It needs no running daemon, and leaves nothing behind.\n"
        "Progress goes to stderr.",
};

int Main(int argc, char** argv) {
  const Flags flags = ParseFlags(argc, argv, kHelp);
  const absl::StatusOr<Results> results = RunExperiment(flags);
  if (!results.ok()) return Fail(results.status());
  Print(flags.json ? AsJson(*results) : "\n" + AsTable(*results, Palette::For(STDOUT_FILENO)));
  return 0;
}

}  // namespace
}  // namespace weir::demo

int main(int argc, char** argv) { return weir::demo::Main(argc, argv); }
