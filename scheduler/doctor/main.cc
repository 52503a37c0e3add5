#include "absl/strings/str_cat.h"
#include "scheduler/demo/flags.h"
#include "scheduler/doctor/checks.h"

namespace weir::doctor {
namespace {

constexpr demo::Help kHelp = {
    .command = "weir doctor",
    .summary = "Check whether weir can work here, and say how to fix what is wrong.",
    .api = "Check only this API; auto checks both",
    .device = "Run kernels only on this device of each API",
    .seconds = nullptr,
    .footer =
        "It checks the daemon, its socket, the drivers, the OpenCL loader and MPS. It then holds\n"
        "and releases kernels of its own on each device, for a few seconds, under a private\n"
        "daemon. The exit status is 1 if it finds a problem, and 0 if only warnings.",
};

// Returns the devices to try.
std::vector<demo::Device> CheckDrivers(const demo::Sandbox& sandbox, const demo::Flags& flags,
                                       Report& report) {
  std::vector<demo::Device> devices;
  bool has_cuda = false;
  for (const std::string& api : demo::Apis(flags.api)) {
    report.Section(demo::Title(api));
    demo::Survey survey = demo::TakeSurvey(sandbox, api);
    if (api == "cuda") {
      CheckCuda(survey, report);
      has_cuda = !survey.devices.empty();
    } else {
      CheckOpenCl(sandbox, survey, has_cuda, report);
    }
    std::erase_if(survey.devices, [&](const demo::Device& device) {
      return device.index != flags.device.value_or(device.index);
    });
    if (api == "opencl" && !survey.devices.empty()) TryLayer(sandbox, survey.devices[0], report);
    devices.insert(devices.end(), survey.devices.begin(), survey.devices.end());
  }
  return devices;
}

void CheckDevices(const demo::Flags& flags, Report& report) {
  const absl::StatusOr<std::unique_ptr<demo::Sandbox>> sandbox = demo::Sandbox::Make();
  const absl::Status started = sandbox.ok() ? (*sandbox)->StartDaemon() : sandbox.status();
  if (!started.ok()) {
    return report.Problem("trials", started.message(),
                          "set TMPDIR to a folder where this user can make a socket");
  }
  const std::vector<demo::Device> devices = CheckDrivers(**sandbox, flags, report);
  for (const demo::Device& device : devices) {
    report.Section(
        absl::StrCat(demo::Title(device.api), " device ", device.index, ": ", device.name));
    TryPreemption(**sandbox, device, report);
  }
  if (!devices.empty()) return;
  report.Section("Devices");
  if (flags.device) {
    return report.Problem("device", absl::StrCat("there is no device ", *flags.device),
                          "leave out --device to see them all");
  }
  report.Problem("device", "there is none to schedule",
                 "install the GPU's driver; to try OpenCL on the CPU, apt install pocl-opencl-icd");
}

int Main(int argc, char** argv) {
  const demo::Flags flags = demo::ParseFlags(argc, argv, kHelp);
  Report report(flags.json);
  report.Section("Node");
  if (CheckInstall(report)) {
    CheckEnvironment(report);
    CheckDaemon(report);
    CheckDevices(flags, report);
  }
  return report.Finish() ? 0 : 1;
}

}  // namespace
}  // namespace weir::doctor

int main(int argc, char** argv) { return weir::doctor::Main(argc, argv); }
