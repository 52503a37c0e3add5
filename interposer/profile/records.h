// What profiled processes tell `weir profile`. Each record is one of these structs and some text.

#ifndef WEIR_INTERPOSER_PROFILE_RECORDS_H_
#define WEIR_INTERPOSER_PROFILE_RECORDS_H_

#include <array>
#include <cstdint>

namespace weir::profile {

enum class Api : uint8_t { kCuda, kOpenCl };

// A replay is of a CUDA graph or an OpenCL command buffer.
enum class Kind : uint8_t { kKernel, kReplay };

// Zero where the program gave no size.
using Sizes = std::array<uint64_t, 3>;

struct DeviceLabel {
  int32_t index = 0;
  std::array<char, 96> name{};
};

// Written as soon as the driver has taken the launch, so that it outlives a kill. The text is the
// kernel's name.
struct Launch {
  static constexpr uint32_t kType = 1;

  // Counts the rows of all processes.
  uint64_t ticket = 0;
  // Counts the launches of one process from 1, with those that a filter leaves out.
  uint64_t sequence = 0;
  int32_t pid = 0;
  int32_t thread = 0;
  Api api = Api::kCuda;
  Kind kind = Kind::kKernel;
  DeviceLabel device;
  Sizes grid{};
  Sizes group{};
  uint64_t shared_bytes = 0;
};

enum class Timing : uint8_t { kExact, kUpperBound, kUntimed, kFailed, kUnfinished };

// Follows a Launch, unless the process ends first.
struct Outcome {
  static constexpr uint32_t kType = 2;

  uint64_t ticket = 0;
  Timing timing = Timing::kUnfinished;
  uint64_t device_ns = 0;
};

// Written when the call returns. The text is the call and its result.
struct Call {
  static constexpr uint32_t kType = 3;

  int32_t pid = 0;
  int32_t thread = 0;
  uint64_t host_ns = 0;
};

}  // namespace weir::profile

#endif  // WEIR_INTERPOSER_PROFILE_RECORDS_H_
