#include "interposer/profile/recorder.h"

#include <cxxabi.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>

#include "absl/strings/str_cat.h"
#include "base/mutex.h"
#include "interposer/hook/guest.h"
#include "interposer/profile/abi.h"

namespace weir::profile {
namespace {

constexpr size_t kMostRememberedBytes = 8 << 20;

constinit std::atomic<const Host*> the_host{nullptr};
constinit std::atomic<Ring*> the_ring{nullptr};

struct State {
  std::atomic<uint64_t> launches{0};
  Mutex mutex;
  // What Select has answered, and about how much memory that takes.
  std::map<std::string, std::optional<std::string>, std::less<>> selections ABSL_GUARDED_BY(mutex);
  size_t bytes ABSL_GUARDED_BY(mutex) = 0;
};

std::string Demangle(const std::string& symbol) {
  // A C name such as "f" would be read as the type float.
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name != nullptr ? name.get() : symbol;
}

bool Passes(const std::string& name) {
  const char* filter = ring().settings().filters.data();
  if (*filter == '\0') return true;
  for (; *filter != '\0'; filter += std::strlen(filter) + 1) {
    if (name.find(filter) != std::string::npos) return true;
  }
  return false;
}

}  // namespace

bool Attach(const Host& host) {
  the_host.store(&host);
  if (the_ring.load() == nullptr) {
    const char* path = secure_getenv(kRingVariable);
    Ring* none = nullptr;
    if (path != nullptr) the_ring.compare_exchange_strong(none, Ring::Open(path));
  }
  return the_ring.load() != nullptr;
}

const Host& host() { return *the_host.load(); }
Ring& ring() { return *the_ring.load(); }

std::optional<std::string> Select(std::string_view symbol) {
  auto& state = PerProcess<State>();
  const MutexLock lock(state.mutex);
  if (const auto known = state.selections.find(symbol); known != state.selections.end()) {
    return known->second;
  }
  if (state.bytes > kMostRememberedBytes) {
    state.selections.clear();
    state.bytes = 0;
  }
  std::optional<std::string> name = Demangle(std::string(symbol));
  state.bytes += symbol.size() + name->size();
  if (!Passes(*name)) name.reset();
  state.selections.emplace(symbol, name);
  return name;
}

std::string HandleName(std::string_view what, const void* handle) {
  return absl::StrCat(std::string(what), " 0x", absl::Hex(handle));
}

std::optional<uint64_t> Report(Launch launch, const std::optional<std::string>& name) {
  launch.sequence = ++PerProcess<State>().launches;
  if (!name) return std::nullopt;
  launch.ticket = ring().TakeTicket();
  if (launch.ticket >= ring().settings().limit) return std::nullopt;
  launch.pid = getpid();
  launch.thread = gettid();
  ring().Write(launch, *name);
  return launch.ticket;
}

}  // namespace weir::profile
