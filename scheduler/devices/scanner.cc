#include "scheduler/devices/scanner.h"

#include <sys/mman.h>
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/subprocess.h"
#include "base/system.h"

namespace weir {
namespace {

// Where the driver is not kept loaded, each card takes seconds to start.
constexpr absl::Duration kPatience = absl::Minutes(2);
// Any tenant can name a GPU that does not exist.
constexpr absl::Duration kTenantsInterval = absl::Minutes(1);

absl::StatusOr<std::vector<DeviceInfo>> AskDriver() {
  const Fd output(memfd_create("gpus", MFD_CLOEXEC));
  if (!output) return SystemError("cannot make a file in memory");
  const absl::StatusOr<Subprocess> lister =
      Subprocess::Start({InstalledFile("lib/weir/weir-list-gpus")}, {.output = output.get()});
  WEIR_RETURN_IF_ERROR(lister.status());
  const auto ending = lister->AwaitEnd(kPatience);
  if (!ending || ending->signal != 0) return absl::UnavailableError("the driver hung or crashed");
  lseek(output.get(), 0, SEEK_SET);
  const absl::StatusOr<std::string> lines = ReadAll(output, "the list");
  WEIR_RETURN_IF_ERROR(lines.status());

  std::vector<DeviceInfo> devices;
  for (const absl::string_view line : absl::StrSplit(*lines, '\n')) {
    const Words fields = absl::StrSplit(line, absl::MaxSplits('\t', 2));
    uint64_t memory = 0;
    if (fields.size() == 3 && absl::SimpleAtoi(fields[1], &memory)) {
      devices.push_back({fields[0], fields[2], memory});
    }
  }
  return devices;
}

}  // namespace

Scanner::Scanner(Node& node) : node_(&node) {
  node_->AddObserver(*this);
  Scan();
}

void Scanner::Scan() {
  // One that has not begun yet will see all that this one would.
  if (worker_.backlog() > 1) return;
  worker_.Post([this] {
    const absl::StatusOr<std::vector<DeviceInfo>> devices = AskDriver();
    if (!devices.ok())
      return Say(absl::StrCat("cannot list the GPUs: ", devices.status().message()));
    const MutexLock lock(scheduling_mutex);
    node_->inventory.SetListed(*devices);
  });
}

void Scanner::Joined(absl::Time now, const TenantInfo& tenant) {
  scheduling_mutex.AssertHeld();
  if (!MayBeNvidia(tenant.device) || node_->inventory.IsListed(tenant.device)) return;
  if (now < next_for_a_tenant_) return;
  next_for_a_tenant_ = now + kTenantsInterval;
  Scan();
}

}  // namespace weir
