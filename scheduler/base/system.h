// The few system calls that both the daemon and the command line make.

#ifndef WEIR_SCHEDULER_BASE_SYSTEM_H_
#define WEIR_SCHEDULER_BASE_SYSTEM_H_

#include <sys/un.h>
#include <unistd.h>

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace weir {

// Owns a descriptor, or -1.
class Fd {
 public:
  explicit Fd(int number = -1) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(other.Release()) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Fd() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int Release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

// CLOCK_MONOTONIC, counted from the epoch.
absl::Time MonotonicNow();

// The processor time that this thread has used.
absl::Duration ThreadTime();

// "`what`: the cause in errno".
absl::Status SystemError(const std::string& what);

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t most = SIZE_MAX);

// Writes "weir: `message`" as one line on stderr. The message may hold untrusted text.
void Say(absl::string_view message);

// WEIR_SOCKET, or the default.
std::string SocketPath();
absl::StatusOr<sockaddr_un> SocketAddress(const std::string& path);
// Never waits, and returns a descriptor that does not block.
absl::StatusOr<Fd> Connect(const std::string& path);

}  // namespace weir

#endif  // WEIR_SCHEDULER_BASE_SYSTEM_H_
