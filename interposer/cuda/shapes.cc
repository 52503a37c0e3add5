#include "interposer/cuda/shapes.h"

#include <memory>
#include <mutex>

#include "interposer/cuda/driver.h"
#include "interposer/hook/lookup.h"

namespace weir::cuda {

CUresult LaunchesOnDevices::Call(decltype(&cuLaunchCooperativeKernelMultiDevice) real,
                                 CUDA_LAUNCH_PARAMS* launches, unsigned count, unsigned flags) {
  std::vector<std::shared_ptr<Stream>> streams;
  for (unsigned i = 0; launches != nullptr && i < count; ++i) {
    Stream* stream = StreamOf<Null::kLegacy>(launches[i].hStream);
    if (stream != nullptr && stream->Submitting()) streams.push_back(stream->shared_from_this());
  }
  const CUresult result = real(launches, count, flags);
  for (const auto& stream : streams) stream->Submitted(result == CUDA_SUCCESS);
  return result;
}

std::vector<Board::Work> UnfinishedIn(Context& context) {
  std::vector<Board::Work> work = context.device().board().Unfinished();
  std::erase_if(work, [&context](const Board::Work& item) {
    return &static_cast<Stream&>(*item.lane).context() != &context;
  });
  return work;
}

CUresult AwaitsEvent::Call(decltype(&cuEventSynchronize) real, CUevent event) {
  const CUresult result = real(event);
  if (const auto context = FindContext(nullptr)) context->device().ProbeSoon();
  return result;
}

// The driver lets a destroyed stream finish its work, so its lane lives on until the seal shows.
CUresult EndsStream::Call(decltype(&cuStreamDestroy_v2) real, CUstream handle) {
  if (const auto stream = TakeStream(handle)) {
    const auto paused = stream->device().PauseProber();
    stream->Seal();
    stream->Retire();
    Board& board = stream->device().board();
    if (board.NeedsProbe(*stream)) board.Abandon(*stream);
  }
  return real(handle);
}

CUresult EndsContext::Call(decltype(&cuCtxDestroy_v2) real, CUcontext handle) {
  const Teardown teardown(handle);
  return real(handle);
}

CUresult EndsContext::Call(decltype(&cuGreenCtxDestroy) real, CUgreenCtx handle) {
  // Not among Driver's calls: early CUDA 12 drivers have no green contexts.
  const auto convert = reinterpret_cast<decltype(&cuCtxFromGreenCtx)>(
      FindBeside(reinterpret_cast<void*>(real), "cuCtxFromGreenCtx"));
  CUcontext context = nullptr;
  if (convert != nullptr) convert(&context, handle);
  const Teardown teardown(context);
  return real(handle);
}

CUresult RetainsPrimary::Call(decltype(&cuDevicePrimaryCtxRetain) real, CUcontext* made,
                              CUdevice ordinal) {
  std::unique_lock lock(PrimaryContextMutex(ordinal));
  const CUresult result = real(made, ordinal);
  lock.unlock();
  if (result == CUDA_SUCCESS && FindContext(*made) == nullptr) Device::Join(ordinal);
  return result;
}

CUresult ReleasesPrimary::Call(decltype(&cuDevicePrimaryCtxRelease_v2) real, CUdevice ordinal) {
  const std::lock_guard lock(PrimaryContextMutex(ordinal));
  Teardown teardown(ordinal);
  const CUresult result = real(ordinal);
  unsigned flags = 0;
  int active = 1;
  if (!teardown.empty()) driver().cuDevicePrimaryCtxGetState(ordinal, &flags, &active);
  if (active == 0) teardown.Forget();
  return result;
}

CUresult ResetsPrimary::Call(decltype(&cuDevicePrimaryCtxReset_v2) real, CUdevice ordinal) {
  const std::lock_guard lock(PrimaryContextMutex(ordinal));
  Teardown teardown(ordinal);
  teardown.Forget();
  return real(ordinal);
}

}  // namespace weir::cuda
