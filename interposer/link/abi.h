// The boundary between libweir.so and the link library, which holds gRPC.
//
// A package upgrade can replace the link library under a running libweir.so. So change the entry's
// name along with any type here or in proto/messages.h: a mismatch then fails open instead of
// crashing.

#ifndef WEIR_INTERPOSER_LINK_ABI_H_
#define WEIR_INTERPOSER_LINK_ABI_H_

#include "proto/messages.h"

namespace weir::link {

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
  virtual void Reclaim(const Claim& terms) = 0;
  // Frees the channel, after OnLost.
  virtual void Drop() = 0;

 protected:
  ~Channel() = default;
};

// Takes over a connected socket, and opens the tenant's stream on it.
using Attend = Channel* (*)(int socket, const Hello& hello, Listener* listener);
inline constexpr char kEntry[] = "weir_link_attend_3";
inline constexpr char kLibrary[] = "libweir-link.so";

}  // namespace weir::link

#endif  // WEIR_INTERPOSER_LINK_ABI_H_
