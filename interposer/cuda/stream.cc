#include "interposer/cuda/stream.h"

#include <cstddef>
#include <iterator>
#include <utility>

#include "interposer/base/clock.h"
#include "interposer/cuda/device.h"
#include "interposer/cuda/driver.h"

namespace weir::cuda {

Stream::Stream(std::shared_ptr<Context> context, CUstream handle, const Context::Slot& slot)
    : Lane(*slot.words), context_(std::move(context)), handle_(handle), slot_(slot) {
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
  // Only weir reads the word, and it reads nothing that the kernels wrote.
  gate[0].writeValue.flags = CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER;
  gate[1].waitValue.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32;
  gate[1].waitValue.address = slot_.on_device + offsetof(Words, released);
  gate[1].waitValue.value = position;
  gate[1].waitValue.flags = CU_STREAM_WAIT_VALUE_GEQ;
  const OwnCalls own(context_->handle());
  return driver().cuStreamBatchMemOp_v2(handle_, std::size(gate), gate, 0);
}

void Stream::StartBatch() {
  const std::lock_guard lock(placing_);
  Board& board = device().board();
  const Board::Batch batch = board.Plan(shared_from_this(), device().tenant().batch(), Now());
  device().tenant().Submitting();
  if (batch.gate != 0) {
    const CUresult result = PlaceGate(batch.gate);
    if (result == CUDA_ERROR_NOT_SUPPORTED) {
      device().tenant().Note("not scheduled: the driver refuses stream memory operations");
    }
    if (result != CUDA_SUCCESS) return GiveUp();
  }
  board.Admit(*this, batch);
}

// A context that has faulted fails every call. Its work counts as over, and the next command starts
// afresh with a new Stream.
void Stream::GiveUp() {
  Retire();
  device().board().Abandon(*this);
  device().tenant().Progressed();
}

// Only its own thread can name a per-thread stream, so the prober asks about an event instead.
void Stream::MarkTail() {
  if (handle_ == CU_STREAM_PER_THREAD) driver().cuEventRecord(slot_.event, handle_);
}

void Stream::Submitted(bool launch) {
  MarkTail();
  device().Count(launch);
  Leave();
}

void Stream::Seal() {
  if (IsCapturing()) return;
  const std::lock_guard lock(placing_);
  const uint64_t position = device().board().Seal(*this);
  if (position == 0) return;
  const OwnCalls own(context_->handle());
  const CUresult result =
      driver().cuStreamWriteValue32_v2(handle_, slot_.on_device + offsetof(Words, reached),
                                       position, CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
  Leave();
  if (result != CUDA_SUCCESS) GiveUp();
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
    device().board().Complete(*this, ticket, Now());
    device().tenant().Progressed();
  } else if (result != CUDA_ERROR_NOT_READY) {
    GiveUp();
  }
}

}  // namespace weir::cuda
