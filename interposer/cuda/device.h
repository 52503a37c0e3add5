#ifndef WEIR_INTERPOSER_CUDA_DEVICE_H_
#define WEIR_INTERPOSER_CUDA_DEVICE_H_

#include <atomic>
#include <shared_mutex>
#include <span>

#include "base/wakeup.h"
#include "interposer/cuda/api.h"
#include "interposer/cuda/board.h"
#include "interposer/tenant/backend.h"
#include "interposer/tenant/tenant.h"

namespace weir::cuda {

// The CUDA backend of one tenant: its board, and the prober.
//
// Nothing marks the end of a stream's last batch, since nobody knows that it is the last, and a
// mark after each launch would slow every launch. The program's own synchronize calls usually tell.
// Where they do not, the prober thread asks the driver, once submissions have paused.
class Device final : public Backend {
 public:
  // Joins the daemon for this device, or notes a new context on it. Null if the driver will not
  // name the device.
  static Device* Join(CUdevice ordinal);

  // Null unless it has been joined.
  static Device* Find(CUdevice ordinal);

  Tenant& tenant() const { return tenant_; }
  Board& board() { return board_; }

  // While one of these is held, the prober keeps its hands off the device's streams and contexts.
  // For calls that destroy one or draw one into a capture, which a query would invalidate.
  [[nodiscard]] std::shared_lock<std::shared_mutex> PauseProber() {
    return std::shared_lock(probing_);
  }

  // Makes the program's own call to wait for, or ask about, this work, and learns from its answer.
  template <class Call>
  CUresult Await(std::span<const Board::Work> work, Call call) {
    ++waiters_;
    const CUresult result = call();
    --waiters_;
    if (result == CUDA_SUCCESS) Complete(work);
    return result;
  }

  // The program has seen some work end, though not which.
  void ProbeSoon();

  void Open() override;
  void Close() override;
  Progress Look() override;
  void Quit() override;

 private:
  explicit Device(Tenant& tenant) : tenant_(tenant) {}

  void Complete(std::span<const Board::Work> work);
  void RunProber();
  template <class Ask>
  void AskAbout(std::span<const Board::Work> work, Ask ask);
  void LookForFaults();

  Tenant& tenant_;
  Board board_;
  std::atomic<int> waiters_{0};

  std::shared_mutex probing_;
  Wakeup prober_wakeup_;
  std::atomic<bool> prober_idle_{false};
  std::atomic<bool> prober_urgent_{false};
  std::atomic<bool> prober_in_driver_{false};
  std::atomic<bool> probe_eagerly_{false};
  std::atomic<bool> quitting_{false};
};

}  // namespace weir::cuda

#endif  // WEIR_INTERPOSER_CUDA_DEVICE_H_
