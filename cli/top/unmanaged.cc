#include "cli/top/unmanaged.h"

#include <pwd.h>

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/nvml.h"
#include "base/system.h"

namespace weir::cli {
namespace {

using nvml::Handle;
using nvml::Result;
using enum nvml::Result;

struct ProcessEntry {
  unsigned pid;
  uint64_t memory;
  unsigned gpu_instance;
  unsigned compute_instance;
};
constexpr uint64_t kNotAvailable = UINT64_MAX;

std::string Complaint(Result result) {
  return "NVML could not list every process: " + nvml::Describe(result);
}

// Each process's memory, by its pid.
std::map<pid_t, uint64_t> ProcessesOn(Handle device, proto::Outsiders& out) {
  std::map<pid_t, uint64_t> processes;
  for (const char* list :
       {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetGraphicsRunningProcesses_v3",
        "nvmlDeviceGetMPSComputeRunningProcesses_v3"}) {
    std::vector<ProcessEntry> entries;
    unsigned count = 0;
    Result result = kInsufficientSize;
    for (int tries = 0; tries < 3 && result == kInsufficientSize; ++tries) {
      // Room for those that start meanwhile.
      entries.resize(count += 64);
      result = nvml::Call(list, device, &count, entries.data());
    }
    if (result != kSuccess && result != kNotSupported) out.set_unmanaged_note(Complaint(result));
    entries.resize(result == kSuccess ? count : 0);
    for (const ProcessEntry& entry : entries) {
      uint64_t& memory = processes[static_cast<pid_t>(entry.pid)];
      if (entry.memory != kNotAvailable) memory = std::max(memory, entry.memory);
    }
  }
  return processes;
}

void Identify(proto::Outsiders::Process& process) {
  const auto read = [&](const char* file) {
    return ReadFile(absl::StrCat("/proc/", process.pid(), "/", file)).value_or("");
  };
  const std::string status = read("status");
  const size_t line = status.find("\nUid:");
  if (line == std::string::npos) return;
  const auto uid = static_cast<uid_t>(std::stoul(status.substr(line + 5)));
  const passwd* user = getpwuid(uid);
  process.set_user(user != nullptr ? user->pw_name : absl::StrCat(uid));
  process.set_name(std::string(absl::StripTrailingAsciiWhitespace(read("comm"))));
  if (getuid() != 0 && getuid() != uid) return;
  std::string command = read("cmdline").substr(0, 256);
  std::ranges::replace(command, '\0', ' ');
  absl::StripTrailingAsciiWhitespace(&command);
  process.set_command(command);
}

}  // namespace

proto::Outsiders FindUnmanaged(const proto::NodeStatus& node) {
  proto::Outsiders out;
  if (!nvml::IsInstalled()) return out;
  static const Result started = nvml::Call("nvmlInit_v2");
  Result result = started;
  const std::vector gpus = started == kSuccess ? nvml::ListGpus(result) : std::vector<nvml::Gpu>();
  if (result != kSuccess && result != kDriverNotLoaded) out.set_unmanaged_note(Complaint(result));

  std::set<pid_t> tenants;
  std::set<std::string> managed_devices;
  for (const proto::TenantStatus& tenant : node.tenants()) {
    tenants.insert(tenant.pid());
    managed_devices.insert(tenant.device());
  }
  bool met_tenant = false;
  bool shares_device = false;
  for (const nvml::Gpu& gpu : gpus) {
    for (const auto& [pid, memory] : ProcessesOn(gpu.handle, out)) {
      met_tenant |= tenants.contains(pid);
      if (tenants.contains(pid)) continue;
      shares_device |= managed_devices.contains(gpu.id);
      proto::Outsiders::Process& process = *out.add_unmanaged();
      process.set_pid(pid);
      process.set_device(gpu.id);
      process.set_device_name(gpu.name);
      process.set_memory_bytes(memory);
      Identify(process);
    }
  }
  // In a container or sandbox, the driver may number processes differently from the daemon.
  if (shares_device && !met_tenant) {
    out.set_unmanaged_note("NVML shows no tenant's pid, so these may be tenants under other pids");
  }
  return out;
}

}  // namespace weir::cli
