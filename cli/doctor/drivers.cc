#include <cuda.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/doctor/checks.h"

namespace weir::cli::doctor {
namespace {

namespace fs = std::filesystem;

constexpr int kOldestCuda = 12000;
constexpr char kNvidiaOpenCl[] = "libnvidia-opencl.so.1";

void ExplainRefusal(const Survey& cuda, Report& report) {
  switch (cuda.refusal) {
    case CUDA_ERROR_NO_DEVICE:
      if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
        return report.Warning(
            "driver", absl::StrCat("sees no GPU, with CUDA_VISIBLE_DEVICES='", visible, "'"),
            "unset it, or name a GPU that nvidia-smi -L lists");
      }
      return report.Warning("driver", "is installed, and sees no GPU",
                            "check nvidia-smi; start a container with its GPUs (--gpus all)");
    case CUDA_ERROR_STUB_LIBRARY:
      return report.Warning("driver", cuda.library + " is the toolkit's stub, not a driver",
                            "take its folder out of LD_LIBRARY_PATH");
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
      return report.Problem("driver", cuda.library + " does not match the kernel's driver",
                            "reboot if the driver was upgraded; else remove the stray library");
    case CUDA_ERROR_SYSTEM_NOT_READY:
      return report.Problem("driver", "says that the system is not ready",
                            "on a machine with NVSwitch, start nvidia-fabricmanager");
    case CUDA_ERROR_MPS_CONNECTION_FAILED:
    case CUDA_ERROR_MPS_RPC_FAILURE:
    case CUDA_ERROR_MPS_SERVER_NOT_READY:
    case CUDA_ERROR_MPS_MAX_CLIENTS_REACHED:
    case CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED:
      return report.Problem("MPS", absl::StrCat("turns programs away: CUDA error ", cuda.refusal),
                            "stop it: echo quit | nvidia-cuda-mps-control");
    default:
      return report.Problem("driver", absl::StrCat("cuInit fails with CUDA error ", cuda.refusal),
                            "check nvidia-smi, and this user's rights on /dev/nvidia*");
  }
}

absl::Status TryLoading(const Sandbox& sandbox, const std::string& library) {
  return sandbox.Plain("its driver", {"load", library}).Expect("end").status();
}

// A loader skips a vendor whose library it cannot load, and says nothing.
void CheckVendorFiles(const Sandbox& sandbox, const fs::path& folder, Report& report) {
  std::error_code ignored;
  const fs::directory_iterator listing(folder, ignored);
  for (const fs::path& file : std::set<fs::path>(begin(listing), end(listing))) {
    if (file.extension() != ".icd") continue;
    const absl::StatusOr<std::string> text = ReadFile(file);
    const absl::Status status =
        text.ok() ? TryLoading(sandbox, std::string(absl::StripAsciiWhitespace(*text)))
                  : text.status();
    if (status.ok()) continue;
    report.Warning("vendors", absl::StrCat(file.native(), " is skipped: ", status.message()),
                   "install that driver again, or remove the file");
  }
}

}  // namespace

void CheckCuda(const Survey& cuda, Report& report) {
  if (cuda.library.empty() && !cuda.failed) return report.Note("driver", "none: " + cuda.trouble);
  if (cuda.failed) {
    return report.Problem("driver", cuda.trouble,
                          "this happens without weir: check nvidia-smi, and reinstall the driver");
  }
  if (cuda.refusal != 0) return ExplainRefusal(cuda, report);
  const std::string driver =
      absl::StrCat(cuda.library, ", for CUDA ", cuda.version / 1000, ".", cuda.version % 1000 / 10);
  if (cuda.version < kOldestCuda) {
    report.Problem("driver", driver + ", is too old", "install NVIDIA's driver 525 or later");
  } else {
    report.Ok("driver", driver);
  }
  if (cuda.mps) {
    report.Warning("MPS", "is in use: its server owns the channels, which leaves weir only gates",
                   "stop it: echo quit | nvidia-cuda-mps-control");
  } else {
    report.Ok("MPS", "not in use");
  }
}

void CheckOpenCl(const Sandbox& sandbox, const Survey& opencl, bool has_cuda, Report& report) {
  if (opencl.failed) {
    report.Problem("loader", opencl.trouble,
                   "this happens without weir: remove vendors' .icd files to find which is broken");
  } else if (opencl.library.empty()) {
    return report.Note("loader", "none: " + opencl.trouble);
  } else {
    report.Ok("loader", opencl.library);
    if (opencl.platforms.empty()) {
      report.Note("vendors", "the loader lists none");
    } else {
      report.Ok("vendors", absl::StrJoin(opencl.platforms, ", "));
    }
  }
  const char* chosen = std::getenv("OCL_ICD_VENDORS");
  const fs::path folder = chosen != nullptr && *chosen != '\0' ? chosen : "/etc/OpenCL/vendors";
  CheckVendorFiles(sandbox, folder, report);

  const auto is_nvidia = [](const std::string& name) { return absl::StrContains(name, "NVIDIA"); };
  if (has_cuda && std::ranges::none_of(opencl.platforms, is_nvidia) &&
      TryLoading(sandbox, kNvidiaOpenCl).ok()) {
    report.Warning("vendors",
                   "NVIDIA's OpenCL driver is installed, and the loader does not list it",
                   absl::StrCat("echo ", kNvidiaOpenCl, " > ", (folder / "nvidia.icd").native()));
  }
}

}  // namespace weir::cli::doctor
