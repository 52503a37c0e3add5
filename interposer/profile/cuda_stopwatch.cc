#include "interposer/profile/cuda_stopwatch.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <set>
#include <string_view>
#include <thread>

#include "interposer/hook/guest.h"
#include "interposer/profile/harvester.h"

namespace weir::profile::cuda {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kLongestGate(100);
constexpr std::chrono::milliseconds kWatchdogTick(5);
constexpr std::chrono::milliseconds kLongestTurn(20);

// A launch call may wait for its own stream: to make room in it, to grow the device's local memory,
// or under a debugger. So a thread that never calls the driver opens any gate that stays closed.
class Watchdog {
 public:
  // False if there is no such thread.
  bool Watch(StartGate* gate);
  void Unwatch(StartGate* gate);

 private:
  void Run();

  std::mutex mutex_;
  bool running_ = false;
  // Halved each time that it runs out, for the sake of a program whose launches always wait.
  Clock::duration patience_ = kLongestGate;
  std::set<StartGate*> gates_;
};

// Two threads that launch into one stream take turns, or each would time the other's kernel too.
std::recursive_timed_mutex& TurnOf(const Lane& lane) {
  struct Turns {
    std::array<std::recursive_timed_mutex, 251> mutexes;
  };
  auto& mutexes = PerProcess<Turns>().mutexes;
  const auto key =
      reinterpret_cast<uintptr_t>(lane.owner) ^ reinterpret_cast<uintptr_t>(lane.handle);
  return mutexes[key % mutexes.size()];
}

Lane LaneOf(const Context& context, CUstream stream) {
  static constinit thread_local char per_thread = 0;
  return {context.handle(),
          stream == CU_STREAM_PER_THREAD ? static_cast<void*>(&per_thread) : stream};
}

bool LaunchesBlock() {
  const char* value = std::getenv("CUDA_LAUNCH_BLOCKING");
  return value != nullptr && std::string_view(value) == "1";
}

// Loads the kernel now. Left to the launch, a lazy load would wait for the device behind the closed
// gate, and then be counted. Drivers before CUDA 12.4 can neither load nor always name a kernel.
std::string Describe(CUfunction function, uint64_t& shared_bytes) {
  const char* name = nullptr;
  const bool named = WEIR_CU(cuFuncGetName)(&name, function) == CUDA_SUCCESS;
  if (!named || WEIR_CU(cuFuncLoad)(function) == CUDA_ERROR_INVALID_HANDLE) {
    const auto kernel = reinterpret_cast<CUkernel>(function);
    if (!named && WEIR_CU(cuKernelGetName)(&name, kernel) != CUDA_SUCCESS) name = nullptr;
    if (name == nullptr) return HandleName("kernel", function);
    if (WEIR_CU(cuKernelGetFunction)(&function, kernel) != CUDA_SUCCESS) return name;
    WEIR_CU(cuFuncLoad)(function);
  }
  int fixed = 0;
  WEIR_CU(cuFuncGetAttribute)(&fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
  shared_bytes += fixed;
  return name != nullptr ? name : "";
}

}  // namespace

class StartGate {
 public:
  StartGate(Context& context, Context::Word word)
      : context_(context), word_(word), value_(word.on_host->load() + 1) {}

  ~StartGate() {
    PerProcess<Watchdog>().Unwatch(this);
    Open();
    context_.Return(word_);
  }

  bool Place(CUstream stream) {
    return PerProcess<Watchdog>().Watch(this) &&
           WEIR_CU(cuStreamWaitValue32_v2)(stream, word_.on_device, value_,
                                           CU_STREAM_WAIT_VALUE_GEQ) == CUDA_SUCCESS;
  }

  void Open() { word_.on_host->store(value_); }
  bool closed() const { return word_.on_host->load() != value_; }
  Clock::duration age() const { return Clock::now() - made_; }

 private:
  Context& context_;
  const Context::Word word_;
  const uint32_t value_;
  const Clock::time_point made_ = Clock::now();
};

bool Watchdog::Watch(StartGate* gate) {
  const std::lock_guard lock(mutex_);
  running_ = running_ || StartThread("weir-prof-gates", [this] { Run(); });
  gates_.insert(gate);
  return running_;
}

void Watchdog::Unwatch(StartGate* gate) {
  const std::lock_guard lock(mutex_);
  gates_.erase(gate);
}

void Watchdog::Run() {
  while (true) {
    std::this_thread::sleep_for(kWatchdogTick);
    const std::lock_guard lock(mutex_);
    for (StartGate* gate : gates_) {
      if (!gate->closed() || gate->age() < patience_) continue;
      gate->Open();
      patience_ = std::max<Clock::duration>(patience_ / 2, kWatchdogTick);
    }
  }
}

class EventPair : public Measurement {
 public:
  explicit EventPair(std::shared_ptr<Context> context)
      : context_(std::move(context)), start_(context_->TakeEvent()), end_(context_->TakeEvent()) {}

  ~EventPair() override {
    context_->Return(start_);
    context_->Return(end_);
  }

  bool RecordStart(CUstream stream) {
    return start_ != nullptr && end_ != nullptr &&
           WEIR_CU(cuEventRecord)(start_, stream) == CUDA_SUCCESS;
  }

  bool RecordEnd(CUstream stream) { return WEIR_CU(cuEventRecord)(end_, stream) == CUDA_SUCCESS; }
  bool HasStarted() const { return WEIR_CU(cuEventQuery)(start_) != CUDA_ERROR_NOT_READY; }
  void Doubt() { timing_ = Timing::kUpperBound; }

  std::optional<Outcome> Poll() override {
    const Entered entered(context_->handle());
    CUresult result = WEIR_CU(cuEventQuery)(end_);
    if (result == CUDA_ERROR_NOT_READY) return std::nullopt;
    if (result != CUDA_SUCCESS) return Outcome{.timing = Timing::kFailed};
    float milliseconds = 0;
    result = WEIR_CU(cuEventElapsedTime)(&milliseconds, start_, end_);
    if (result != CUDA_SUCCESS || milliseconds < 0) return Outcome{.timing = Timing::kUntimed};
    return Outcome{.timing = timing_,
                   .device_ns = static_cast<uint64_t>(std::llround(milliseconds * 1e6))};
  }

 private:
  const std::shared_ptr<Context> context_;
  const CUevent start_;
  const CUevent end_;
  Timing timing_ = Timing::kExact;
};

Stopwatch::Stopwatch(const Request& request)
    : stream_(request.stream),
      launch_{.api = Api::kCuda,
              .kind = request.graph != nullptr ? Kind::kReplay : Kind::kKernel,
              .grid = request.grid,
              .group = request.group,
              .shared_bytes = request.dynamic_shared_bytes} {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  CUcontext handle = nullptr;
  if (!ring().open()) return;
  const CUresult asked = WEIR_CU(cuStreamIsCapturing)(stream_, &capture);
  if (asked != CUDA_SUCCESS || capture != CU_STREAM_CAPTURE_STATUS_NONE ||
      WEIR_CU(cuStreamGetCtx)(stream_, &handle) != CUDA_SUCCESS) {
    return;
  }
  const Entered entered(handle);
  context_ = Context::Meet(handle);
  launch_.device = context_->device();
  name_ = Select(request.graph != nullptr ? HandleName("graph", request.graph)
                                          : Describe(request.function, launch_.shared_bytes));
  if (name_ && Harvester::Get().HasRoom()) Start();
}

Stopwatch::~Stopwatch() = default;

void Stopwatch::Start() {
  events_ = std::make_unique<EventPair>(context_);
  turn_ = std::unique_lock(TurnOf(LaneOf(*context_, stream_)), kLongestTurn);
  if (!turn_) events_->Doubt();
  if (const auto word = LaunchesBlock() ? std::nullopt : context_->TakeWord()) {
    gate_ = std::make_unique<StartGate>(*context_, *word);
    if (!gate_->Place(stream_)) gate_.reset();
  }
  if (!events_->RecordStart(stream_)) events_.reset();
}

void Stopwatch::Stop(bool launched) {
  if (context_ == nullptr) return;
  if (launched && events_ != nullptr) {
    const Entered entered(context_->handle());
    if (!events_->RecordEnd(stream_)) {
      events_.reset();
    } else if ((gate_ == nullptr || !gate_->closed()) && events_->HasStarted()) {
      // An open gate does no harm behind a backlog.
      events_->Doubt();
    }
  }
  gate_.reset();
  const std::optional<uint64_t> ticket = launched ? Report(launch_, name_) : std::nullopt;
  if (ticket && events_ != nullptr) {
    Harvester::Get().Add(LaneOf(*context_, stream_), *ticket, std::move(events_));
  } else if (ticket) {
    ring().Write(Outcome{.ticket = *ticket, .timing = Timing::kUntimed});
  }
}

}  // namespace weir::profile::cuda
