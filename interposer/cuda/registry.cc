#include "interposer/cuda/registry.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "interposer/hook/guest.h"
#include "interposer/cuda/allocations.h"
#include "interposer/cuda/device.h"
#include "interposer/cuda/driver.h"

namespace weir::cuda {
namespace {

// A created stream is known by its handle; a default one also by its context, and by its thread if
// it is per-thread.
struct Key {
  CUstream stream = nullptr;
  CUcontext context = nullptr;
  const void* thread = nullptr;

  auto operator<=>(const Key&) const = default;
};

struct Registry {
  std::mutex mutex;
  std::map<Key, std::shared_ptr<Stream>> streams;
  std::map<CUcontext, std::shared_ptr<Context>> contexts;
  std::set<CUcontext> created;
  std::array<std::mutex, 16> primary;
};

// A thread's recent streams, so that a launch takes no lock.
class ThreadStreams {
 public:
  // Not a C++ thread_local object: the program's own destructors may launch after those are gone.
  static ThreadStreams& Get() {
    if (mine_ == nullptr) [[unlikely]] {
      static const pthread_key_t key = [] {
        pthread_key_t made = 0;
        pthread_key_create(&made, [](void*) {
          ThreadStreams* streams = std::exchange(mine_, nullptr);
          if (!Inert()) delete streams;
        });
        return made;
      }();
      mine_ = new ThreadStreams;
      pthread_setspecific(key, mine_);
    }
    return *mine_;
  }

  ~ThreadStreams() {
    registry::last = {};
    auto& registry = Single<Registry>();
    const std::lock_guard lock(registry.mutex);
    for (const Key& key : per_thread_) registry.streams.erase(key);
  }

  Stream* Find(const Key& key) const {
    for (const auto& [known, stream] : recent_) {
      if (known == key && stream != nullptr && !stream->retired()) return stream.get();
    }
    return nullptr;
  }

  Stream* Keep(const Key& key, std::shared_ptr<Stream> stream) {
    if (key.thread != nullptr) per_thread_.insert(key);
    return (recent_[next_++ % recent_.size()] = {key, std::move(stream)}).second.get();
  }

 private:
  static inline constinit thread_local ThreadStreams* mine_ = nullptr;

  std::array<std::pair<Key, std::shared_ptr<Stream>>, 8> recent_;
  size_t next_ = 0;
  std::set<Key> per_thread_;
};

// The driver is called with no lock held, so two threads may each make one. The first stays.
std::shared_ptr<Stream> MakeStream(const Key& key) {
  auto& registry = Single<Registry>();
  {
    const std::lock_guard lock(registry.mutex);
    const auto known = registry.streams.find(key);
    if (known != registry.streams.end() && !known->second->retired()) return known->second;
  }
  CUcontext handle = key.context;
  if (handle == nullptr && driver().cuStreamGetCtx(key.stream, &handle) != CUDA_SUCCESS) {
    return nullptr;
  }
  const std::shared_ptr<Context> context = MeetContext(handle);
  if (context == nullptr) return nullptr;
  const std::optional<Context::Slot> slot = context->Borrow();
  if (!slot) {
    context->device().tenant().Note("not scheduled: the driver would not pin memory for gates");
    return nullptr;
  }
  auto fresh = std::make_shared<Stream>(context, key.stream, *slot);
  const std::lock_guard lock(registry.mutex);
  std::shared_ptr<Stream>& stream = registry.streams[key];
  if (stream == nullptr || stream->retired()) stream = std::move(fresh);
  return stream;
}

}  // namespace

Stream* registry::LookUp(CUstream handle) {
  const Driver* calls = Driver::Get();
  if (calls == nullptr) return nullptr;
  ThreadStreams& mine = ThreadStreams::Get();
  Key key{.stream = handle};
  if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
    calls->cuCtxGetCurrent(&key.context);
    if (key.context == nullptr) return nullptr;
    if (handle == CU_STREAM_PER_THREAD) key.thread = &mine;
  }
  Stream* stream = mine.Find(key);
  if (stream == nullptr) {
    std::shared_ptr<Stream> made = MakeStream(key);
    if (made != nullptr) stream = mine.Keep(key, std::move(made));
  }
  last = {stream, handle, key.context, calls->cuCtxGetCurrent};
  return stream;
}

std::shared_ptr<Stream> TakeStream(CUstream handle) {
  auto& registry = Single<Registry>();
  const std::lock_guard lock(registry.mutex);
  auto node = registry.streams.extract(Key{.stream = handle});
  return node ? std::move(node.mapped()) : nullptr;
}

std::shared_ptr<Context> FindContext(CUcontext handle) {
  if (handle == nullptr && Driver::Get() != nullptr) driver().cuCtxGetCurrent(&handle);
  auto& registry = Single<Registry>();
  const std::lock_guard lock(registry.mutex);
  const auto known = registry.contexts.find(handle);
  return known != registry.contexts.end() ? known->second : nullptr;
}

std::shared_ptr<Context> MeetContext(CUcontext handle) {
  if (auto known = FindContext(handle)) return known;
  if (handle == nullptr && Driver::Get() != nullptr) driver().cuCtxGetCurrent(&handle);
  if (handle == nullptr) return nullptr;
  CUdevice ordinal = 0;
  {
    const OwnCalls own(handle);
    if (driver().cuCtxGetDevice(&ordinal) != CUDA_SUCCESS) return nullptr;
  }
  Device* device = Device::Join(ordinal);
  if (device == nullptr) return nullptr;
  auto& registry = Single<Registry>();
  const std::lock_guard lock(registry.mutex);
  return registry.contexts.try_emplace(handle, std::make_shared<Context>(handle, ordinal, *device))
      .first->second;
}

void NoteCreatedContext(CUcontext handle) {
  auto& registry = Single<Registry>();
  const std::lock_guard lock(registry.mutex);
  registry.created.insert(handle);
}

std::mutex& PrimaryContextMutex(CUdevice ordinal) {
  auto& mutexes = Single<Registry>().primary;
  return mutexes[static_cast<size_t>(ordinal) % mutexes.size()];
}

Teardown::Teardown(CUcontext handle) {
  if (handle == nullptr) return;
  if (auto context = FindContext(handle)) {
    prober_paused_ = context->device().PauseProber();
    contexts_.push_back(std::move(context));
  }
  Forget();
  auto& registry = Single<Registry>();
  const std::lock_guard lock(registry.mutex);
  registry.created.erase(handle);
}

// Green contexts are views of the primary one, and go with it.
Teardown::Teardown(CUdevice ordinal) {
  {
    auto& registry = Single<Registry>();
    const std::lock_guard lock(registry.mutex);
    for (const auto& [handle, context] : registry.contexts) {
      if (context->ordinal() == ordinal && !registry.created.contains(handle)) {
        contexts_.push_back(context);
      }
    }
  }
  if (!empty()) prober_paused_ = contexts_.front()->device().PauseProber();
}

void Teardown::Forget() {
  forgotten_ = true;
  auto& registry = Single<Registry>();
  const std::lock_guard lock(registry.mutex);
  for (const auto& context : contexts_) {
    registry.contexts.erase(context->handle());
    Single<Allocations>().EndContext(context->handle());
    std::erase_if(registry.streams, [&context](const auto& entry) {
      const bool inside = &entry.second->context() == context.get();
      if (inside) entry.second->Retire();
      return inside;
    });
  }
}

Teardown::~Teardown() {
  if (!forgotten_) return;
  for (const auto& context : contexts_) {
    Device& device = context->device();
    for (const Board::Work& work : device.board().Unfinished()) {
      if (&static_cast<Stream&>(*work.lane).context() == context.get()) {
        device.board().Abandon(*work.lane);
      }
    }
    device.tenant().Progressed();
  }
}

}  // namespace weir::cuda
