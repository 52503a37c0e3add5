// Follows the HTTP/2 frames that a client sends, before gRPC sees them.
//
// gRPC 1.51 buffers a whole message or header before it applies its limits, holds a client to its
// limit on streams only once the client has agreed, and answers pings and settings without end.
// Reading the lengths as they are announced lets the daemon refuse at the first bytes.

#ifndef WEIR_SCHEDULER_SERVER_FRAMES_H_
#define WEIR_SCHEDULER_SERVER_FRAMES_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace weir {

inline constexpr int kMostCallsOnAConnection = 4;

class FrameReader {
 public:
  // Takes the next bytes, cut anywhere. Returns what they cost: one for each message or other
  // frame, and one for each 256 bytes.
  double Read(std::string_view bytes);
  // The daemon is done with one of the connection's calls.
  void CallEnded() { --calls_; }
  // What the client has done, once it has broken a limit.
  const char* fault() const { return fault_; }

 private:
  // A message that has begun.
  struct Message {
    std::string prefix;
    uint32_t left = 0;
  };

  void BeginFrame();
  // Returns the messages that begin in it.
  int ReadData(std::string_view data);

  // The client's preface is skipped like a frame's payload.
  uint32_t left_ = 24;
  bool in_data_ = false;
  std::string head_;
  uint32_t stream_ = 0;
  uint32_t header_bytes_ = 0;
  int calls_ = 0;
  std::map<uint32_t, Message> messages_;
  const char* fault_ = nullptr;
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_FRAMES_H_
