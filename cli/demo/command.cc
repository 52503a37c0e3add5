#include <memory>

#include "absl/strings/numbers.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/demo/experiment.h"
#include "cli/flags.h"

namespace weir::cli {
namespace {

struct Options {
  DeviceFlags device;
  double seconds = 15;
  bool json = false;
};

absl::Status Demo(const Options& options) {
  const absl::StatusOr<demo::Results> results =
      demo::RunExperiment(options.device, options.seconds);
  WEIR_RETURN_IF_ERROR(results.status());
  Print(options.json ? AsJson(*results) : "\n" + AsTable(*results, Palette::For(STDOUT_FILENO)));
  return absl::OkStatus();
}

}  // namespace

Command DemoCommand() {
  const auto given = std::make_shared<Options>();
  const auto parse_seconds = [&seconds = given->seconds](const std::string& text) {
    const bool good = absl::SimpleAtod(text, &seconds) && seconds >= 0.1 && seconds <= 3600;
    return good ? absl::OkStatus() : Expected("a number from 0.1 to 3600", text);
  };
  return {
      .name = "demo",
      .help = "Show what weir does, on this machine's device",
      .footer =
          "A foreground serves requests of ten 1 ms kernels, and a background keeps hundreds\n"
          "of them queued. They run alone, sharing the device, and sharing it under a private\n"
          "daemon, in interleaved rounds. It needs no running daemon, and leaves nothing behind.\n"
          "Progress goes to stderr.",
      .flags = {given->device.ApiFlag("auto: CUDA where there is a GPU, otherwise OpenCL"),
                given->device.DeviceFlag("Which of the API's devices, as weir doctor lists them"),
                {"--seconds", "N=15", "How long to measure, in all", parse_seconds},
                JsonFlag(given->json)},
      .run = [given] { return Demo(*given); }};
}

}  // namespace weir::cli
