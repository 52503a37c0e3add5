#include "interposer/cuda/stream.h"

#include <cstddef>
#include <iterator>
#include <utility>

#include "base/clock.h"
#include "interposer/cuda/device.h"
#include "interposer/cuda/driver.h"

namespace weir::cuda {
namespace {

// Unlike a pthread_t, it is never used again.
uint64_t ThisThread() {
  static constinit std::atomic<uint64_t> threads{0};
  static constinit thread_local uint64_t mine = 0;
  return mine != 0 ? mine : mine = ++threads;
}

}  // namespace

Stream::Stream(std::shared_ptr<Context> context, CUstream handle, const Context::Slot& slot)
    : Lane(*slot.words),
      context_(std::move(context)),
      handle_(handle),
      thread_(ThisThread()),
      slot_(slot) {
  unsigned flags = CU_STREAM_DEFAULT;
  if (handle_ != CU_STREAM_LEGACY && handle_ != CU_STREAM_PER_THREAD) {
    driver().cuStreamGetFlags(handle_, &flags);
  }
  ordered_ = (flags & CU_STREAM_NON_BLOCKING) == 0;
  if (ordered_ && handle_ != CU_STREAM_LEGACY) context_->NoteBlockingStream();
  if (handle_ == CU_STREAM_PER_THREAD && slot_.event == nullptr) {
    const OwnCalls own(context_->handle());
    driver().cuEventCreate(&slot_.event, CU_EVENT_DISABLE_TIMING);
  }
}

Stream::~Stream() {
  if (!abandoned()) context_->Return(slot_);
}

// The legacy stream answers with an error while a blocking stream is being captured. The program's
// call is then about to fail too.
bool Stream::IsCapturing() const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return driver().cuStreamIsCapturing(handle_, &status) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

CUresult Stream::PlaceGate(uint64_t position) const {
  CUstreamBatchMemOpParams gate[2] = {};
  gate[0].writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
  gate[0].writeValue.address = slot_.on_device + offsetof(Words, reached);
  gate[0].writeValue.value = position;
  gate[1].waitValue.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32;
  gate[1].waitValue.address = slot_.on_device + offsetof(Words, released);
  gate[1].waitValue.value = position;
  gate[1].waitValue.flags = CU_STREAM_WAIT_VALUE_GEQ;
  const OwnCalls own(context_->handle());
  return driver().cuStreamBatchMemOp_v2(handle_, std::size(gate), gate, 0);
}

void Stream::StartBatch() {
  SealNeighbors();
  const std::lock_guard lock(placing_);
  crossed_.store(false);
  Board& board = device().board();
  const Board::Batch batch = board.Plan(shared_from_this(), device().tenant().batch(), MonotonicNow());
  device().tenant().Submitting();
  if (batch.gate != 0) {
    if (const CUresult result = PlaceGate(batch.gate); result != CUDA_SUCCESS) {
      return GiveUp(result);
    }
  }
  board.Admit(*this, batch);
}

// A context that has faulted fails every call. Its work counts as over, and the next command starts
// afresh with a new Stream.
void Stream::GiveUp(CUresult error) {
  // Unlike a fault, these would leave a healthy program unscheduled without a word.
  if (error == CUDA_ERROR_NOT_SUPPORTED || error == CUDA_ERROR_INVALID_VALUE) {
    device().tenant().Note("not scheduled: the driver refuses stream memory operations");
  }
  Retire();
  device().board().Abandon(*this);
  device().tenant().Progressed();
}

// Only its own thread can name a per-thread stream, so the prober asks about an event instead.
void Stream::MarkTail() const { driver().cuEventRecord(slot_.event, handle_); }

// The legacy stream and the blocking ones wait for each other, unasked. So at each change from one
// side to the other, the side that was in use is sealed. That adds no order: nothing of the other
// side lies between its last command and the seal.
void Stream::SealNeighbors() {
  if (!ordered_ || !context_->has_blocking_streams()) return;
  for (const Board::Work& work : device().board().Unfinished()) {
    auto& other = static_cast<Stream&>(*work.lane);
    const bool opposite = (other.handle_ == CU_STREAM_LEGACY) != (handle_ == CU_STREAM_LEGACY);
    if (other.context_ == context_ && other.ordered_ && opposite &&
        !other.crossed_.exchange(true)) {
      other.SealAlone();
    }
  }
}

void Stream::Seal() {
  SealNeighbors();
  SealAlone();
}

void Stream::SealAlone() {
  const std::lock_guard lock(placing_);
  Board& board = device().board();
  const bool out_of_reach = handle_ == CU_STREAM_PER_THREAD && thread_ != ThisThread();
  if (out_of_reach || retired() || !board.NeedsProbe(*this) || IsCapturing()) {
    return board.EndBatch(*this);
  }
  const uint64_t position = board.Seal(*this);
  if (position == 0) return;
  const OwnCalls own(context_->handle());
  const CUresult result = driver().cuStreamWriteValue32_v2(
      handle_, slot_.on_device + offsetof(Words, reached), position, CU_STREAM_WRITE_VALUE_DEFAULT);
  Leave(kSeal);
  if (result != CUDA_SUCCESS) GiveUp(result);
}

void Stream::Probe(uint64_t ticket) {
  if (retired() || !device().board().NeedsProbe(*this)) return;
  const OwnCalls own(context_->handle());
  CUresult result = CUDA_ERROR_NOT_READY;
  if (handle_ == CU_STREAM_PER_THREAD) {
    result = driver().cuEventQuery(slot_.event);
  } else if (!IsCapturing()) {
    result = driver().cuStreamQuery(handle_);
  }
  if (result == CUDA_SUCCESS) {
    device().board().Complete(*this, ticket, MonotonicNow());
    device().tenant().Progressed();
  } else if (result != CUDA_ERROR_NOT_READY) {
    GiveUp(result);
  }
}

}  // namespace weir::cuda
