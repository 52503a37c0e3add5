#include "interposer/tenant/reporter.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <string_view>

#include "base/clock.h"
#include "interposer/hook/guest.h"
#include "interposer/hook/lookup.h"
#include "interposer/tenant/notes.h"
#include "interposer/tenant/settings.h"
#include "interposer/tenant/socket.h"
#include "interposer/tenant/tenant.h"

namespace weir {
namespace {

// The link library lies beside the file that this code came from. Null if it cannot be loaded.
link::Attend LoadLink() {
  Dl_info info{};
  link_map* self = nullptr;
  dladdr1(reinterpret_cast<void*>(&LoadLink), &info, reinterpret_cast<void**>(&self),
          RTLD_DL_LINKMAP);
  // Unlike a relative LD_PRELOAD path, the origin survives a change of directory.
  char path[PATH_MAX] = "";
  dlinfo(self, RTLD_DI_ORIGIN, path);
  const std::string_view name = info.dli_fname;
  std::string file = path + ("/" + std::string(name.substr(name.rfind('/') + 1)));
  if (realpath(file.c_str(), path) != nullptr) file = path;
  file.replace(file.rfind('/') + 1, std::string::npos, link::kLibrary);

  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? RealDlsym()(library, link::kEntry) : nullptr;
  dlerror();
  return reinterpret_cast<link::Attend>(entry);
}

}  // namespace

Reporter& Reporter::Get() { return Single<Reporter>(); }

Tenant& Reporter::Join(const std::string& device_id, const std::string& device_name) {
  // Outside the lock: a thread that holds the loader's lock may be joining too.
  const link::Attend attend = LoadLink();

  const std::lock_guard lock(mutex_);
  if (const auto known = by_device_.find(device_id); known != by_device_.end()) {
    return *known->second;
  }
  if (tenants_.empty()) {
    pthread_atfork(nullptr, nullptr, BecomeInert);
    // The driver registered its exit handlers before it made a context, so this one runs first.
    std::atexit([] { Get().Quit(); });
  }
  running_ = running_ || StartThread("weir-report", [this, attend] { Run(attend); });
  auto* tenant = new Tenant(MakeHello(device_id, device_name));
  tenants_.push_back(tenant);
  by_device_[device_id] = tenant;
  if (!running_) tenant->FailOpen();
  Notes::Get().wakeup().Signal();
  return *tenant;
}

void Reporter::Run(link::Attend attend) {
  LeaveHostDescriptors();
  std::vector<Tenant*> tenants;
  while (true) {
    {
      const std::lock_guard lock(mutex_);
      tenants = tenants_;
    }
    const Notes::Snapshot notes = Notes::Get().Read();
    absl::Time next = absl::InfiniteFuture();
    for (Tenant* tenant : tenants) next = std::min(next, tenant->Tick(MonotonicNow(), attend, notes));
    Notes::Get().wakeup().WaitUntil(next);
  }
}

// A driver may wait for its work as it shuts down. A process that was told to end must not then
// wait for a hold to be lifted.
void Reporter::Quit() {
  if (Inert()) return;
  BecomeInert();
  std::unique_lock lock(mutex_);
  const std::vector<Tenant*> tenants = tenants_;
  lock.unlock();
  for (Tenant* tenant : tenants) tenant->Quit();
}

}  // namespace weir
