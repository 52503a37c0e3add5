// The boundary between libweir.so and the link library, which holds gRPC. The fields mean what
// they do in proto/tenant.proto.
//
// A package upgrade can replace the link library under a running libweir.so. So change the entry's
// name along with any type here: a mismatch then fails open instead of crashing.

#ifndef WEIR_INTERPOSER_LINK_ABI_H_
#define WEIR_INTERPOSER_LINK_ABI_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace weir::link {

using Terms = std::map<std::string, std::string>;

struct Hello {
  std::string device_id;
  std::string device_name;
  std::string name;
  std::string job;
  Terms terms;
};

struct Abilities {
  bool slice = false;
  bool freeze = false;
  std::string note;
  std::vector<std::string> unknown_calls;

  bool operator==(const Abilities&) const = default;
};

struct Report {
  bool busy = false;
  uint64_t quiet = 0;
  uint64_t launches = 0;
  uint64_t commands = 0;
  uint64_t memory_bytes = 0;
  Abilities abilities;
  uint64_t request = 0;  // Zero: none is open.
  std::optional<int64_t> remaining_us;
};

// As constructed, it lets the tenant run as if weir were absent.
struct Grant {
  uint64_t serial = 0;
  bool hold = false;
  bool freeze = false;
  bool confirm = false;
  bool confirm_lazily = false;
  bool prompt = false;
  uint32_t batch_us = 0;
  uint32_t slice_us = 0;
  uint32_t lease_ms = 0;
  uint64_t memory_bytes = 0;
};

// Called on the link's thread, which must never wait on a driver.
class Listener {
 public:
  virtual void OnGrant(const Grant& grant) = 0;
  // The last call. The Channel is still to be dropped.
  virtual void OnLost() = 0;

 protected:
  ~Listener() = default;
};

// No call blocks. Only the thread that called the entry may make them.
class Channel {
 public:
  // A message that cannot go out yet is replaced by the next of its kind.
  virtual void Send(const Report& report) = 0;
  virtual void Reclaim(const Terms& terms) = 0;
  // Frees the channel, after OnLost.
  virtual void Drop() = 0;

 protected:
  ~Channel() = default;
};

// Takes over a connected socket, and opens the tenant's stream on it.
using Attend = Channel* (*)(int socket, const Hello& hello, Listener* listener);
inline constexpr char kEntry[] = "weir_link_attend_2";
inline constexpr char kLibrary[] = "libweir-link.so";

}  // namespace weir::link

#endif  // WEIR_INTERPOSER_LINK_ABI_H_
