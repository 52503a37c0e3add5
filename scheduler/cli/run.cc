#include <algorithm>
#include <cstdlib>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "scheduler/base/system.h"
#include "scheduler/cli/client.h"
#include "scheduler/cli/commands.h"
#include "scheduler/cli/launch.h"
#include "scheduler/server/wire.h"

namespace weir {
namespace {

// A healthy daemon answers in a millisecond or two.
constexpr absl::Duration kCheckLimit = absl::Seconds(1);

std::string Get(const std::string& variable) {
  return std::string(absl::NullSafeStringView(std::getenv(variable.c_str())));
}

void Export(const std::string& variable, const std::string& value) {
  if (!value.empty()) setenv(variable.c_str(), value.c_str(), 1);
}

// The flags, and for the rest the variables, which the command would inherit.
Claim ExportTerms(const Claim& flags) {
  Claim claim;
  for (const TermSpec& term : TermSpecs()) {
    const std::string variable = "WEIR_" + absl::AsciiStrToUpper(term.name);
    if (flags.contains(term.name)) Export(variable, flags.at(term.name));
    if (const std::string value = Get(variable); !value.empty()) claim[term.name] = value;
  }
  return claim;
}

// A job that the user named is inherited. One that an outer `weir run` made up is not.
std::string ChooseJob(const std::string& flag) {
  constexpr absl::string_view kMark = ".auto";
  std::string job = flag.empty() ? Get("WEIR_JOB") : flag;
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

}  // namespace

absl::Status Run(const RunOptions& options) {
  if (options.command.empty()) {
    return absl::InvalidArgumentError("no program to run: weir run [TERMS] -- COMMAND...");
  }
  const Claim claim = ExportTerms(options.terms);
  const absl::StatusOr<Terms> terms = ApplyClaim(claim, {});
  if (!terms.ok()) return terms.status();
  Export("WEIR_NAME", options.name);
  Export("WEIR_JOB", ChooseJob(options.job));
  ExportDevice(options.device);
  if (absl::Status status = PreloadInterposer(); !status.ok()) return status;

  // Exec ends gRPC's threads, and closes its descriptors.
  proto::CheckRequest request;
  Encode(claim, *request.mutable_terms());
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

}  // namespace weir
