#include "interposer/profile/cuda_timer.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <span>
#include <string_view>
#include <utility>

#include "interposer/cuda/driver.h"
#include "interposer/hook/guest.h"

namespace weir::profile {
namespace {

constexpr std::chrono::milliseconds kLongestTurn(20);

// Two threads that launch into one stream take turns, or each would time the other's kernel too.
// These locks guard no data, and streams may share one.
std::recursive_timed_mutex& TurnOf(const QueueKey& queue) {
  struct Turns {
    std::array<std::recursive_timed_mutex, 251> mutexes;
  };
  auto& mutexes = PerProcess<Turns>().mutexes;
  const uintptr_t hash =
      reinterpret_cast<uintptr_t>(queue.context) ^ reinterpret_cast<uintptr_t>(queue.handle);
  return mutexes[(hash + queue.thread) % mutexes.size()];
}

class EndOfContexts final : public cuda::ContextObserver {
 public:
  void BeforeEnd(std::span<const CUcontext> contexts) override {
    PendingTimings::Get().Await(In{contexts});
  }
  void WhilePaused(absl::FunctionRef<void()> call) override {
    PendingTimings::Get().WhilePaused(call);
  }
  void Forget(std::span<const CUcontext> contexts) override {
    PendingTimings::Get().Abandon(In{contexts});
  }

 private:
  struct In {
    bool operator()(const QueueKey& queue) const {
      return std::ranges::count(contexts, queue.context) > 0;
    }
    std::span<const CUcontext> contexts;
  };
};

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

class EventPair : public Measurement {
 public:
  explicit EventPair(std::shared_ptr<CudaSupplies> supplies)
      : supplies_(std::move(supplies)),
        start_(supplies_->TakeEvent()),
        end_(supplies_->TakeEvent()) {}

  ~EventPair() override {
    supplies_->Return(start_);
    supplies_->Return(end_);
  }

  bool RecordStart(CUstream stream) {
    return start_ != nullptr && end_ != nullptr &&
           WEIR_CU(cuEventRecord)(start_, stream) == CUDA_SUCCESS;
  }

  bool RecordEnd(CUstream stream) { return WEIR_CU(cuEventRecord)(end_, stream) == CUDA_SUCCESS; }
  bool HasStarted() const { return WEIR_CU(cuEventQuery)(start_) != CUDA_ERROR_NOT_READY; }
  void MarkUpperBound() { timing_ = Timing::kUpperBound; }

  std::optional<Outcome> Poll() override {
    const cuda::ScopedContext current(supplies_->context());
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
  const std::shared_ptr<CudaSupplies> supplies_;
  const CUevent start_;
  const CUevent end_;
  Timing timing_ = Timing::kExact;
};

CudaTimer::CudaTimer(CUstream stream, const CudaLaunch& call)
    : stream_(stream),
      launch_{.api = Api::kCuda,
              .kind = call.graph != nullptr ? Kind::kReplay : Kind::kKernel,
              .grid = call.grid,
              .group = call.group,
              .shared_bytes = call.dynamic_shared_bytes} {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  if (!ring().open() || WEIR_CU(cuStreamIsCapturing)(stream_, &capture) != CUDA_SUCCESS ||
      capture != CU_STREAM_CAPTURE_STATUS_NONE) {
    return;
  }
  const std::optional<cuda::ObservedStream> observed = host().observe_stream(stream_);
  if (!observed) return;
  cuda::ObservedContext& context = *observed->context;
  queue_ = {.handle = stream_, .context = context.handle(), .thread = observed->id.thread};
  const cuda::ScopedContext current(context.handle());
  supplies_ = CudaSupplies::Of(context);
  launch_.device = supplies_->device();
  name_ = Select(call.graph != nullptr ? HandleName("graph", call.graph)
                                       : Describe(call.function, launch_.shared_bytes));
  if (name_ && PendingTimings::Get().HasRoom()) Start(context);
}

CudaTimer::~CudaTimer() = default;

void CudaTimer::Start(cuda::ObservedContext& context) {
  events_ = std::make_unique<EventPair>(supplies_);
  turn_ = std::unique_lock(TurnOf(queue_), kLongestTurn);
  if (!turn_) events_->MarkUpperBound();
  if (const auto word = LaunchesBlock() ? std::nullopt : supplies_->TakeWord(context)) {
    if (!gate_.emplace(*supplies_, *word).Place(stream_)) gate_.reset();
  }
  if (!events_->RecordStart(stream_)) events_.reset();
}

void CudaTimer::Stop(bool launched) {
  if (supplies_ == nullptr) return;
  if (launched && events_ != nullptr) {
    const cuda::ScopedContext current(supplies_->context());
    if (!events_->RecordEnd(stream_)) {
      events_.reset();
    } else if ((!gate_ || !gate_->closed()) && events_->HasStarted()) {
      // An open gate does no harm behind a backlog.
      events_->MarkUpperBound();
    }
  }
  gate_.reset();
  const std::optional<uint64_t> ticket = launched ? Report(launch_, name_) : std::nullopt;
  if (ticket) PendingTimings::Get().Add(queue_, *ticket, std::move(events_));
}

cuda::ContextObserver* CudaContextObserver() {
  static constinit EndOfContexts observer;
  return &observer;
}

}  // namespace weir::profile
