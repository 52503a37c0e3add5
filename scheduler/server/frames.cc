#include "scheduler/server/frames.h"

#include "proto/codec.h"

namespace weir {
namespace {

constexpr size_t kHeadBytes = 9;
constexpr size_t kPrefixBytes = 5;
enum FrameType { kData = 0, kHeaders = 1, kReset = 3, kContinuation = 9 };
constexpr int kPadded = 8;

constexpr uint32_t kLargestHeaders = 8 << 10;
// The daemon learns of a call's end a little after the client does.
constexpr int kMostOpenCalls = 4 * kMostCallsOnAConnection;

uint32_t BigEndian(std::string_view bytes) {
  uint32_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

std::string_view TakeFront(std::string_view& bytes, size_t most) {
  const std::string_view front = bytes.substr(0, most);
  bytes.remove_prefix(front.size());
  return front;
}

}  // namespace

double FrameReader::Read(std::string_view bytes) {
  double cost = static_cast<double>(bytes.size()) / 256;
  while (!bytes.empty() && fault_ == nullptr) {
    if (left_ > 0) {
      const std::string_view payload = TakeFront(bytes, left_);
      left_ -= payload.size();
      if (in_data_) cost += ReadData(payload);
      continue;
    }
    head_ += TakeFront(bytes, kHeadBytes - head_.size());
    if (head_.size() < kHeadBytes) break;
    BeginFrame();
    head_.clear();
    if (!in_data_ || left_ == 0 || messages_.contains(stream_)) ++cost;
  }
  return cost;
}

void FrameReader::BeginFrame() {
  const std::string_view head = head_;
  const int type = static_cast<uint8_t>(head[3]);
  left_ = BigEndian(head.substr(0, 3));
  stream_ = BigEndian(head.substr(5)) & 0x7fffffff;
  in_data_ = type == kData;
  if (type == kReset) messages_.erase(stream_);
  if (type == kHeaders) {
    header_bytes_ = 0;
    if (++calls_ > kMostOpenCalls) fault_ = "opened too many calls on one connection";
  }
  const bool is_header = type == kHeaders || type == kContinuation;
  if (is_header) header_bytes_ += left_;
  if (in_data_) {
    if ((head[4] & kPadded) != 0) fault_ = "sent a padded frame";
  } else if ((is_header ? header_bytes_ : left_) > kLargestHeaders) {
    fault_ = "sent headers of more than 8 KiB, or bytes that are not gRPC";
  }
}

int FrameReader::ReadData(std::string_view data) {
  int begun = 0;
  while (!data.empty() && fault_ == nullptr) {
    Message& message = messages_[stream_];
    if (message.prefix.size() < kPrefixBytes) {
      begun += message.prefix.empty();
      message.prefix += TakeFront(data, kPrefixBytes - message.prefix.size());
      if (message.prefix.size() < kPrefixBytes) break;
      message.left = BigEndian(std::string_view(message.prefix).substr(1));
      if (message.prefix[0] != 0) fault_ = "sent a compressed message";
      if (message.left > kLargestMessage) fault_ = "sent a message of more than 64 KiB";
    }
    message.left -= TakeFront(data, message.left).size();
    if (message.left == 0) messages_.erase(stream_);
  }
  if (std::ssize(messages_) > kMostCallsOnAConnection) fault_ = "left too many messages unfinished";
  return begun;
}

}  // namespace weir
