#include <algorithm>
#include <cstdlib>
#include <memory>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/environment.h"
#include "base/subprocess.h"
#include "base/system.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/preload.h"
#include "proto/client.h"
#include "proto/codec.h"
#include "scheduler/config/claims.h"

namespace weir::cli {
namespace {

struct RunOptions {
  Claim terms;
  std::string name;
  std::string job;
  std::string device;
  Words command;
};

// A healthy daemon answers in a millisecond or two.
constexpr absl::Duration kCheckLimit = absl::Seconds(1);

void Export(const std::string& variable, const std::string& value) {
  if (!value.empty()) setenv(variable.c_str(), value.c_str(), 1);
}

// A job that the user named is inherited. One that an outer `weir run` made up is not.
std::string ChooseJob(const std::string& flag) {
  constexpr absl::string_view kMark = ".auto";
  std::string job = flag.empty() ? Variable("WEIR_JOB") : flag;
  if (!flag.empty() || !(job.empty() || absl::EndsWith(job, kMark))) return job;
  // The pid alone is not unique across pid namespaces.
  return absl::StrCat("run-", getpid(), "-", absl::Hex(std::random_device()(), absl::kZeroPad8),
                      kMark);
}

void ExportDevice(const std::string& device) {
  if (device.empty()) return;
  Export("WEIR_DEVICE", device);
  const std::string lower = absl::AsciiStrToLower(device);
  const absl::string_view uuid = absl::StripPrefix(lower, "gpu-");
  if (device.size() <= 3 && std::ranges::all_of(device, absl::ascii_isdigit)) {
    // The order that nvidia-smi shows.
    Export("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    Export("CUDA_VISIBLE_DEVICES", device);
  } else if (!uuid.empty() && uuid.find_first_not_of("0123456789abcdef-") == uuid.npos) {
    Export("CUDA_VISIBLE_DEVICES", absl::StrCat("GPU-", uuid));
  } else if (absl::StartsWith(device, "MIG-")) {
    Export("CUDA_VISIBLE_DEVICES", device);
  }
}

// Returns only on failure.
absl::Status Run(const RunOptions& options) {
  if (options.command.empty()) {
    return absl::InvalidArgumentError("no program to run: weir run [TERMS] -- COMMAND...");
  }
  // Where there is no flag the variable counts, since the command would inherit it.
  for (const auto& [term, value] : options.terms) Export(TermVariable(term), value);
  const Claim claim = ClaimFromEnvironment();
  const absl::StatusOr<Terms> terms = ApplyClaim(claim, {});
  if (!terms.ok()) return terms.status();
  Export("WEIR_NAME", options.name);
  Export("WEIR_JOB", ChooseJob(options.job));
  ExportDevice(options.device);
  if (absl::Status status = PreloadInterposer(); !status.ok()) return status;

  // Exec ends gRPC's threads, and closes its descriptors.
  proto::CheckRequest request;
  *request.mutable_terms() = Encode(claim);
  proto::CheckReply reply;
  absl::Status status = CallDaemon("Check", request, reply, kCheckLimit);
  if (absl::IsInvalidArgument(status) || absl::IsPermissionDenied(status)) return status;
  if (!status.ok()) Say(absl::StrCat(status.message(), "; running unscheduled until one answers"));
  if (!reply.note().empty()) Say(reply.note());

  // Frameworks ask for the device's memory before they join, and so before any grant.
  const uint64_t memory = status.ok() ? reply.memory_bytes() : terms->memory;
  unsetenv("WEIR_MEMORY_BYTES");
  if (memory != 0) Export("WEIR_MEMORY_BYTES", absl::StrCat(memory));
  Exec(options.command);
}

}  // namespace

Command RunCommand() {
  const auto given = std::make_shared<RunOptions>();
  return {.name = "run",
          .help = "Run a program under weir",
          .footer =
              "The program and its arguments follow --, as in:\n"
              "  weir run --class background -- python train.py",
          .flags = WithTerms(
              {{"--name", "S", "Its name in `weir status`", &given->name},
               {"--job", "S", "Run it together with your other tenants of this job", &given->job},
               {"--device", "ID", "Show it only this device: a UUID, index or id", &given->device}},
              given->terms),
          .program = &given->command,
          .run = [given] { return Run(*given); }};
}

}  // namespace weir::cli
